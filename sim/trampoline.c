/* Calls from the guest to the host. */
#include "sim/sim.h"

#include "base/error.h"

#include <errno.h>
#include <ffi.h>
#include <stdlib.h>

/* No convention here has more argument registers, with the stack pointer. */
enum { MOST_REGISTERS = 24 };

typedef struct jts_binding {
    jts_host_function function;
    jts_plan plan;
    bool only_words; /* so it can be called without libffi, which would double the cost */
    ffi_cif cif;
    ffi_type *types[JTS_SIGNATURE_MAX_ARGS];
    /* One batch read: the stack pointer, then the arguments' registers in order. */
    int register_count;
    int registers[MOST_REGISTERS];
    void *value_pointers[MOST_REGISTERS];
    uint64_t values[MOST_REGISTERS][2];
} jts_binding;

static ffi_type *host_type(char type)
{
    static ffi_type *const types[] = {
        ['v'] = &ffi_type_void,   ['b'] = &ffi_type_sint8,   ['B'] = &ffi_type_uint8,
        ['h'] = &ffi_type_sint16, ['H'] = &ffi_type_uint16,  ['i'] = &ffi_type_sint32,
        ['I'] = &ffi_type_uint32, ['l'] = &ffi_type_sint64,  ['f'] = &ffi_type_float,
        ['d'] = &ffi_type_double, ['p'] = &ffi_type_pointer, ['w'] = &ffi_type_slong};
    return types[(unsigned char)type];
}

static bool is_host_word(char type)
{
    return !jts_type_is_float(type) && host_type(type)->size <= sizeof(uintptr_t);
}

static void add_to_batch(jts_binding *binding, int reg)
{
    const int index = binding->register_count;
    if (reg) {
        binding->registers[index] = reg;
        binding->value_pointers[index] = binding->values[index];
        binding->register_count++;
    }
}

static jts_status prepare_binding(const jts_sim *sim, jts_binding *binding)
{
    const jts_signature *signature = &binding->plan.signature;
    binding->only_words = signature->count <= JTS_CALL_MAX_WORDS && is_host_word(signature->result);
    add_to_batch(binding, sim->guest->general[sim->machine.arch->sp]);
    for (unsigned i = 0; i < signature->count; i++) {
        binding->types[i] = host_type(signature->args[i]);
        binding->only_words = binding->only_words && is_host_word(signature->args[i]);
        add_to_batch(binding, binding->plan.args[i].reg);
        add_to_batch(binding, binding->plan.args[i].high_reg);
    }
    if (ffi_prep_cif(&binding->cif, FFI_DEFAULT_ABI, signature->count, host_type(signature->result),
                     binding->types) != FFI_OK)
        return JTS_FAIL(JTS_ERR_UNSUPPORTED, "libffi cannot call a function of this signature");
    return JTS_OK;
}

static jts_status add_trampoline(jts_sim *sim, jts_binding *binding, jts_addr address)
{
    uint8_t code[JTS_TRAMPOLINE_BYTES];
    jts_writer out = jts_writer_over(code, sizeof code);
    sim->guest->emit_trampoline(&out, &binding->plan.signature, jts_address(&sim->thread->result));
    JTS_TRY(jts_writer_finish(&out));
    JTS_TRY(prepare_binding(sim, binding));
    JTS_TRY(jts_machine_write_code(&sim->machine, address, code, out.size));
    return JTS_ARRAY_PUSH(&sim->bindings, binding) ? JTS_OK : JTS_FAIL_MEMORY();
}

jts_status jts_sim_bind(jts_machine *machine, jts_host_function function,
                        const jts_signature *signature, jts_addr *address)
{
    jts_sim *sim = (jts_sim *)machine;
    size_t slot = 1;
    for (; slot < sim->bindings.count; slot++) {
        const jts_binding *known = sim->bindings.items[slot];
        if (known->function == function &&
            !memcmp(&known->plan.signature, signature, sizeof *signature))
            break;
    }
    *address = sim->trampolines + slot * JTS_TRAMPOLINE_BYTES;
    if (slot < sim->bindings.count)
        return JTS_OK;
    if (slot == JTS_SIM_TRAMPOLINES)
        return JTS_FAIL(JTS_ERR_LIMIT, "a simulator binds at most %d host functions",
                        JTS_SIM_TRAMPOLINES - 1);

    jts_binding *binding = calloc(1, sizeof *binding);
    if (!binding)
        return JTS_FAIL_MEMORY();
    binding->function = function;
    jts_sim_plan(sim, signature, &binding->plan);
    const jts_status status = add_trampoline(sim, binding, *address);
    if (status != JTS_OK)
        free(binding);
    return status;
}

static jts_binding *binding_at(const jts_sim *sim, jts_addr pc)
{
    const jts_addr slot = (pc - sim->trampolines) / JTS_TRAMPOLINE_BYTES;
    return slot < sim->bindings.count ? sim->bindings.items[slot] : NULL;
}

jts_addr jts_sim_host_function(const jts_machine *machine, jts_addr pc)
{
    const jts_binding *binding = binding_at((const jts_sim *)machine, pc);
    return binding ? (uintptr_t)binding->function : 0;
}

/* A load that is wider than the store before it would stall. */
static inline uint64_t batch_value(const jts_binding *binding, unsigned index, unsigned bytes)
{
    return jts_word_load(jts_address(binding->values[index]), bytes);
}

/* False, with the guest halted, if the stack is not fit for a call. */
static bool fetch_args(jts_sim *sim, jts_binding *binding, uint64_t *args)
{
    const jts_arch *arch = sim->machine.arch;
    const jts_plan *plan = &binding->plan;
    uc_reg_read_batch(sim->engine, binding->registers, binding->value_pointers,
                      binding->register_count);
    const jts_addr sp = batch_value(binding, 0, plan->word_bytes) +
                        (arch->link == JTS_REG_NONE ? plan->word_bytes : 0);
    if (JTS_UNLIKELY(sp & (arch->stack_alignment - 1))) {
        jts_sim_halt(sim, JTS_FAULT_MISALIGNED_STACK);
        return false;
    }
    if (plan->stack_bytes && !jts_sim_is_data(sim, sp, plan->stack_bytes)) {
        sim->fault.address = sp;
        jts_sim_halt(sim, JTS_FAULT_MEMORY);
        return false;
    }
    for (unsigned i = 0, next = 1; i < plan->signature.count; i++) {
        const jts_place *place = &plan->args[i];
        uint64_t bits = place->reg ? batch_value(binding, next++, place->bytes)
                                   : jts_word_load(sp + place->stack_offset, place->bytes);
        if (place->high_reg)
            bits |= batch_value(binding, next++, 4) << 32;
        args[i] = jts_value_widen(bits, plan->signature.args[i], plan->word_bytes);
    }
    return true;
}

static uint64_t invoke(jts_binding *binding, uint64_t *args)
{
    const unsigned count = binding->plan.signature.count;
    if (binding->only_words)
        return jts_call_words(binding->function, args);
    void *pointers[JTS_SIGNATURE_MAX_ARGS];
    for (unsigned i = 0; i < count; i++)
        pointers[i] = &args[i];
    uint64_t result = 0;
    ffi_call(&binding->cif, binding->function, &result, pointers);
    return result;
}

void jts_sim_call_host(jts_sim *sim)
{
    const jts_addr trampoline = sim->pc;
    jts_binding *binding = binding_at(sim, trampoline);
    uint64_t args[JTS_SIGNATURE_MAX_ARGS];
    for (unsigned i = 0; i < JTS_CALL_MAX_WORDS; i++)
        args[i] = 0;
    if (!binding) {
        jts_sim_halt(sim, JTS_FAULT_INSTRUCTION);
        return;
    }
    if (!fetch_args(sim, binding, args))
        return;

    sim->in_host = true;
    sim->called_back = false;
    errno = sim->thread->guest_errno;
    const uint64_t result = invoke(binding, args);
    sim->thread->guest_errno = errno;
    sim->in_host = false;
    sim->thread->result =
        jts_value_widen(result, binding->plan.signature.result, sizeof(uintptr_t));

    if (JTS_UNLIKELY(sim->halting)) {
        jts_sim_halt(sim, sim->fault.kind);
        return;
    }
    jts_sim_poll_samples(sim);
    /* After a nested run, Unicorn ends the outer one unless its pc is written. */
    if (sim->called_back)
        jts_sim_write_reg(sim->engine, sim->guest->pc, trampoline + sim->guest->nop_bytes);
}
