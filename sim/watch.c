/* Unicorn's hooks. Each one that is added slows all the others, so a single block hook serves both
 * trampolines and samples, and an instruction hook exists only while something needs it. */
#include "sim/sim.h"

#include "base/error.h"

static void deliver_samples(jts_sim *sim, unsigned count)
{
    const jts_machine_sampler sampler = atomic_load(&sim->sampler);
    jts_regs regs;
    if (sampler && jts_sim_regs(&sim->machine, &regs))
        sampler(&regs, count, sim->sampler_user);
}

void jts_sim_take_samples(jts_sim *sim)
{
    deliver_samples(sim, atomic_exchange(&sim->pending_samples, 0));
}

static inline void call_host_if_trampoline(jts_sim *sim)
{
    const jts_addr offset = sim->pc - sim->trampolines;
    if (offset < JTS_HEAP_REGION_BYTES && offset % JTS_TRAMPOLINE_BYTES == 0)
        jts_sim_call_host(sim);
}

static void on_block(uc_engine *engine, uint64_t address, uint32_t size, void *user)
{
    (void)engine;
    (void)size;
    jts_sim *sim = user;
    if (JTS_UNLIKELY(address == sim->machine.host_return))
        return;
    sim->pc = address;
    jts_sim_poll_samples(sim);
    if (!sim->instruction_hook)
        call_host_if_trampoline(sim);
}

static void on_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *user)
{
    (void)engine;
    (void)size;
    jts_sim *sim = user;
    if (address == sim->machine.host_return)
        return;
    sim->pc = address;
    if (sim->budget && ++sim->instructions > sim->budget) {
        jts_sim_halt(sim, JTS_FAULT_BUDGET);
        return;
    }
    if (sim->sample_every && --sim->until_sample == 0) {
        sim->until_sample = sim->sample_every;
        deliver_samples(sim, 1);
    }
    jts_regs regs;
    if (sim->step && jts_sim_regs(&sim->machine, &regs))
        sim->step(&regs, sim->step_user);
    if (sim->halting)
        jts_sim_halt(sim, sim->fault.kind);
    else
        call_host_if_trampoline(sim);
}

static jts_status update_instruction_hook(jts_sim *sim)
{
    const bool wanted = sim->step || sim->budget || sim->sample_every;
    if (wanted == (sim->instruction_hook != 0))
        return JTS_OK;
    if (wanted) {
        JTS_TRY(jts_sim_check(uc_hook_add(sim->engine, &sim->instruction_hook, UC_HOOK_CODE,
                                          (void *)on_instruction, sim, 1, 0),
                              "watch instructions"));
    } else {
        uc_hook_del(sim->engine, sim->instruction_hook);
        sim->instruction_hook = 0;
    }
    /* Code that is translated already has its hooks built in. A full flush would take seconds. */
    const jts_code_heap *heap = &sim->machine.heap;
    for (size_t i = 0; i < heap->regions.count; i++)
        jts_sim_flush_code(&sim->machine, heap->regions.items[i].start,
                           heap->regions.items[i].used);
    return JTS_OK;
}

jts_status jts_sim_start_watching(jts_sim *sim)
{
    uc_hook hook;
    JTS_TRY(
        jts_sim_check(uc_hook_add(sim->engine, &hook, UC_HOOK_BLOCK, (void *)on_block, sim, 1, 0),
                      "watch blocks"));
    return update_instruction_hook(sim);
}

jts_status jts_sim_set_step(jts_machine *machine, jts_sim_step step, void *user)
{
    jts_sim *sim = jts_sim_of(machine);
    if (!sim)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the machine is not a simulator");
    if (sim->depth)
        return JTS_FAIL(JTS_ERR_BUSY, "stepping cannot change while the guest runs");
    sim->step = step;
    sim->step_user = user;
    return update_instruction_hook(sim);
}

jts_status jts_sim_watch(jts_machine *machine, jts_machine_sampler sampler, void *user,
                         uint64_t instructions)
{
    jts_sim *sim = (jts_sim *)machine;
    if (sampler && atomic_load(&sim->sampler) && user != sim->sampler_user)
        return JTS_FAIL(JTS_ERR_BUSY, "another runtime is sampling this simulator");
    if (sampler)
        sim->sampler_user = user;
    atomic_store(&sim->sampler, sampler);
    atomic_store(&sim->pending_samples, 0);
    sim->sample_every = sampler ? instructions : 0;
    sim->until_sample = sim->sample_every;
    return update_instruction_hook(sim);
}

bool jts_sim_interrupt(jts_machine *machine, unsigned count)
{
    jts_sim *sim = (jts_sim *)machine;
    if (atomic_load(&sim->runner) != pthread_self())
        return false;
    atomic_fetch_add(&sim->pending_samples, count);
    return true;
}
