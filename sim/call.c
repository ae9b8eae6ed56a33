/* Calls from the host to the guest. */
#include "sim/sim.h"

#include "base/error.h"

#include <errno.h>

/* Between the frames of an outer call and a nested one. */
enum { NESTING_GAP_BYTES = 128 };

void jts_sim_plan(const jts_sim *sim, const jts_signature *signature, jts_plan *plan)
{
    *plan = (jts_plan){.signature = *signature, .word_bytes = sim->machine.arch->info.word_bytes};
    for (unsigned i = 0; i < signature->count; i++)
        plan->args[i].bytes = jts_type_is_wide(signature->args[i]) ? 8 : plan->word_bytes;
    sim->guest->place_args(plan);
}

static void write_general(const jts_sim *sim, unsigned reg, jts_addr value)
{
    jts_sim_write_reg(sim->engine, sim->guest->general[reg], value);
}

static jts_status pass_args(jts_sim *sim, jts_sim_level *level, const jts_plan *plan,
                            const jts_value *args)
{
    const jts_arch *arch = sim->machine.arch;
    const jts_addr top =
        sim->depth ? level->outer.general[arch->sp] : sim->stack.start + sim->stack.size;
    level->sp = (top - NESTING_GAP_BYTES - plan->stack_bytes) & ~(jts_addr)15;
    const jts_addr lowest = level->sp - plan->word_bytes;
    if (!jts_sim_is_data(sim, lowest, (size_t)(top - lowest)))
        return JTS_FAIL(JTS_ERR_LIMIT, "the guest's stack has no room for another call");

    sim->in_host = false;
    for (unsigned i = 0; i < plan->signature.count; i++) {
        const jts_place *place = &plan->args[i];
        uint64_t bits = 0;
        memcpy(&bits, &args[i], plan->signature.args[i] == 'f' ? sizeof(float) : sizeof bits);
        bits = jts_value_widen(bits, plan->signature.args[i], plan->word_bytes);
        if (place->reg)
            jts_sim_write_reg(sim->engine, place->reg, bits);
        else
            jts_word_store(level->sp + place->stack_offset, place->bytes, bits);
        if (place->high_reg)
            jts_sim_write_reg(sim->engine, place->high_reg, bits >> 32);
    }
    if (arch->link == JTS_REG_NONE)
        jts_word_store(lowest, plan->word_bytes, sim->machine.host_return);
    else
        write_general(sim, arch->link, sim->machine.host_return);
    write_general(sim, arch->sp, arch->link == JTS_REG_NONE ? lowest : level->sp);
    return JTS_OK;
}

static jts_status enter_level(jts_sim *sim, jts_sim_level *level)
{
    if (!level->before)
        JTS_TRY(jts_sim_check(uc_context_alloc(sim->engine, &level->before), "keep registers"));
    JTS_TRY(jts_sim_check(uc_context_save(sim->engine, level->before), "keep registers"));
    if (sim->depth) {
        jts_sim_poll_samples(sim);
        jts_sim_regs(&sim->machine, &level->outer);
    } else {
        sim->instructions = 0;
        sim->halting = false;
    }
    sim->fault.kind = JTS_FAULT_NONE;
    sim->fault.address = 0;
    return JTS_OK;
}

static jts_status run_guest(jts_sim *sim, jts_addr function)
{
    atomic_store(&sim->runner, pthread_self());
    sim->depth++;
    sim->pc = function & ~sim->machine.arch->mode_bits;
    const uc_err error = uc_emu_start(sim->engine, function, sim->machine.host_return, 0, 0);
    const bool returned = !error && !sim->halting &&
                          jts_sim_read_reg(sim->engine, sim->guest->pc) == sim->machine.host_return;
    const jts_status status = returned ? JTS_OK : jts_sim_report_fault(sim);
    /* Unicorn would end the outer run with the same error, unless an empty run clears it. */
    if (error)
        (void)uc_emu_start(sim->engine, sim->machine.host_return, sim->machine.host_return, 0, 0);
    if (--sim->depth == 0)
        atomic_store(&sim->runner, 0);
    return status;
}

static void return_to_host_function(jts_sim *sim, const jts_sim_level *level)
{
    const jts_arch *arch = sim->machine.arch;
    write_general(sim, arch->sp, level->outer.general[arch->sp]);
    if (arch->link != JTS_REG_NONE)
        write_general(sim, arch->link, level->outer.general[arch->link]);
    sim->pc = level->outer.pc;
    atomic_signal_fence(memory_order_release);
    sim->in_host = true;
    sim->called_back = true;
    /* The host function may deal with any other fault, and the outer call then goes on. */
    sim->halting = sim->fault.kind == JTS_FAULT_ABORTED || sim->fault.kind == JTS_FAULT_BUDGET;
}

static jts_status call_guest(jts_sim *sim, jts_addr function, const jts_signature *signature,
                             const jts_value *args, uint64_t *result)
{
    const int caller_errno = errno;
    const pthread_t runner = atomic_load(&sim->runner);
    if (runner && runner != pthread_self())
        return JTS_FAIL(JTS_ERR_BUSY, "another thread is running this simulator");
    if (runner && !sim->in_host)
        return JTS_FAIL(JTS_ERR_IN_HOOK, "only a host function may call the guest while it runs");
    if (runner && sim->halting)
        return JTS_FAIL(JTS_ERR_GUEST, "the guest's outer call has failed");
    if (sim->depth == JTS_SIM_MAX_DEPTH)
        return JTS_FAIL(JTS_ERR_LIMIT, "calls between guest and host nest at most %d deep",
                        JTS_SIM_MAX_DEPTH);

    jts_sim_level *level = &sim->levels[sim->depth];
    jts_plan plan;
    jts_sim_plan(sim, signature, &plan);
    JTS_TRY(enter_level(sim, level));
    JTS_TRY(pass_args(sim, level, &plan, args));
    sim->thread->guest_errno = caller_errno;
    const jts_status status = run_guest(sim, function);
    if (status == JTS_OK)
        *result = jts_value_widen(sim->guest->take_result(sim->engine, signature->result),
                                  signature->result, plan.word_bytes);
    else
        uc_context_restore(sim->engine, level->before);
    if (sim->depth)
        return_to_host_function(sim, level);
    errno = sim->thread->guest_errno;
    return status;
}

jts_status jts_sim_call(jts_machine *machine, jts_addr function, const char *signature,
                        const jts_value *args, jts_value *result)
{
    jts_sim *sim = jts_sim_of(machine);
    if (!sim)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the machine is not a simulator");
    jts_signature parsed;
    JTS_TRY(jts_signature_parse(signature, jts_machine_isa(machine), &parsed));
    if (!function || (parsed.count && !args))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the function or its arguments are NULL");
    uint64_t bits = 0;
    JTS_TRY(call_guest(sim, function, &parsed, args, &bits));
    if (result && parsed.result != 'v')
        memcpy(result, &bits, sizeof bits);
    return JTS_OK;
}

jts_status jts_sim_call_words(jts_machine *machine, jts_addr function, const jts_addr *args,
                              size_t count, jts_addr *result)
{
    jts_signature signature = {.result = 'p', .count = (uint8_t)count};
    jts_value values[JTS_CALL_MAX_WORDS];
    for (size_t i = 0; i < count; i++) {
        signature.args[i] = 'p';
        values[i].integer = (int64_t)args[i];
    }
    return call_guest((jts_sim *)machine, function, &signature, values, result);
}

bool jts_sim_outer_regs(const jts_machine *machine, jts_addr sp, jts_regs *regs)
{
    const jts_sim *sim = (const jts_sim *)machine;
    for (unsigned depth = sim->depth; depth-- > 1;) {
        if (sp <= sim->levels[depth].sp) {
            *regs = sim->levels[depth].outer;
            return true;
        }
    }
    return false;
}
