/* Creating a simulator, and its tables of operations. */
#include "sim/sim.h"

#include "base/error.h"
#include "os/system.h"

#include <stdlib.h>

enum { DEFAULT_STACK_BYTES = 16 << 20, LARGEST_STACK_BYTES = 512 << 20 };

static const jts_guest *const guests[] = {[JTS_ISA_ARM] = &jts_guest_arm,
                                          [JTS_ISA_ARM64] = &jts_guest_arm64,
                                          [JTS_ISA_X86] = &jts_guest_x86,
                                          [JTS_ISA_X64] = &jts_guest_x64};

jts_status jts_sim_check(uc_err error, const char *action)
{
    if (error == UC_ERR_OK)
        return JTS_OK;
    return JTS_FAIL(error == UC_ERR_NOMEM ? JTS_ERR_MEMORY : JTS_ERR_SYSTEM,
                    "Unicorn cannot %s: %s", action, uc_strerror(error));
}

bool jts_sim_regs(jts_machine *machine, jts_regs *regs)
{
    const jts_sim *sim = jts_sim_of(machine);
    if (!sim || !regs || atomic_load(&sim->runner) != pthread_self())
        return false;
    *regs = (jts_regs){.pc = sim->pc};
    for (unsigned i = 0; i < machine->arch->general_count; i++)
        regs->general[i] = jts_sim_read_reg(sim->engine, sim->guest->general[i]);
    return true;
}

static void stack_bounds(const jts_machine *machine, jts_addr *low, jts_addr *high)
{
    const jts_sim *sim = (const jts_sim *)machine;
    *low = sim->stack.start;
    *high = sim->stack.start + sim->stack.size;
}

static const jts_machine_ops sim_ops = {.write_code = jts_sim_write_code,
                                        .flush_code = jts_sim_flush_code,
                                        .check_room = jts_sim_check_room,
                                        .alloc_data = jts_sim_alloc_data,
                                        .free_data = jts_sim_free_data,
                                        .call = jts_sim_call_words,
                                        .bind = jts_sim_bind};

static const jts_guest_ops sim_guest_ops = {.regs = jts_sim_regs,
                                            .stack = stack_bounds,
                                            .host_function = jts_sim_host_function,
                                            .outer_regs = jts_sim_outer_regs,
                                            .watch = jts_sim_watch,
                                            .interrupt = jts_sim_interrupt};

static jts_status start_sim(jts_sim *sim, size_t stack_bytes)
{
    jts_machine *machine = &sim->machine;
    JTS_TRY(
        jts_sim_check(uc_open(sim->guest->uc_arch, sim->guest->uc_mode, &sim->engine), "start"));

    void *memory;
    JTS_TRY(jts_machine_alloc_data(machine, stack_bytes, &memory));
    sim->stack = sim->data.items[0];
    JTS_TRY(jts_machine_alloc_data(machine, sizeof *sim->thread, &memory));
    sim->thread = memory;
    sim->thread->self = jts_address(memory);
    machine->guest_block = &sim->thread->block;
    JTS_TRY(jts_sim_check(sim->guest->start(sim->engine, sim->thread->self), "set the CPU up"));

    JTS_TRY(jts_machine_alloc_code(machine, JTS_HEAP_REGION_BYTES, &sim->trampolines));
    machine->host_return = sim->trampolines;
    if (!JTS_ARRAY_PUSH(&sim->bindings, NULL))
        return JTS_FAIL_MEMORY();
    JTS_TRY(jts_sim_watch_faults(sim));
    return jts_sim_start_watching(sim);
}

jts_status jts_sim_create(jts_isa isa, const jts_sim_options *options, jts_machine **machine)
{
    const jts_sim_options chosen = options ? *options : (jts_sim_options){0};
    const jts_arch *arch = jts_arch_get(isa);
    if (!arch || !machine)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "a simulator needs a known ISA and a place for itself");
    *machine = NULL;
    if (chosen.stack_bytes > LARGEST_STACK_BYTES)
        return JTS_FAIL(JTS_ERR_LIMIT, "a guest's stack is at most 512 MiB");
    jts_sim *sim = calloc(1, sizeof *sim);
    if (!sim)
        return JTS_FAIL_MEMORY();
    sim->guest = guests[isa];
    sim->budget = chosen.instruction_budget;
    sim->machine = (jts_machine){.arch = arch,
                                 .cpu = sim->guest->cpu,
                                 .ops = &sim_ops,
                                 .heap.map = jts_sim_map_code,
                                 .heap_lock = PTHREAD_MUTEX_INITIALIZER,
                                 .block_offset = offsetof(jts_sim_thread, block),
                                 .errno_offset = offsetof(jts_sim_thread, guest_errno),
                                 .guest = &sim_guest_ops};
    const jts_status status =
        start_sim(sim, chosen.stack_bytes ? chosen.stack_bytes : DEFAULT_STACK_BYTES);
    if (status == JTS_OK)
        *machine = &sim->machine;
    else
        jts_sim_destroy(&sim->machine);
    return status;
}

void jts_sim_destroy(jts_machine *machine)
{
    jts_sim *sim = jts_sim_of(machine);
    if (!sim)
        return;
    for (size_t i = 0; i < JTS_SIM_MAX_DEPTH && sim->levels[i].before; i++)
        uc_context_free(sim->levels[i].before);
    if (sim->engine)
        uc_close(sim->engine);
    jts_sim_unmap_all(sim);
    for (size_t i = 0; i < sim->bindings.count; i++)
        free(sim->bindings.items[i]);
    free(sim->bindings.items);
    free(sim);
}
