/* Unicorn's hooks. It calls a hook directly only while there is one of each type, so there are two:
 * a block hook on the trampolines, and an instruction hook on all other code. Without the second,
 * Unicorn could place a fault no closer than its block. */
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

static __attribute__((noinline)) void attend_to_instruction(jts_sim *sim)
{
    if (sim->budget && ++sim->instructions > sim->budget) {
        jts_sim_halt(sim, JTS_FAULT_BUDGET);
        return;
    }
    jts_sim_poll_samples(sim);
    if (sim->sample_every && --sim->until_sample == 0) {
        sim->until_sample = sim->sample_every;
        deliver_samples(sim, 1);
    }
    jts_regs regs;
    if (sim->step && jts_sim_regs(&sim->machine, &regs))
        sim->step(&regs, sim->step_user);
    if (sim->halting)
        jts_sim_halt(sim, sim->fault.kind);
}

static void on_instruction(uc_engine *engine, uint64_t address, uint32_t size, void *user)
{
    (void)engine;
    (void)size;
    jts_sim *sim = user;
    sim->pc = address;
    if (JTS_UNLIKELY(sim->attentive |
                     atomic_load_explicit(&sim->pending_samples, memory_order_relaxed)))
        attend_to_instruction(sim);
}

static void on_trampoline(uc_engine *engine, uint64_t address, uint32_t size, void *user)
{
    jts_sim *sim = user;
    /* A host function that called back resumes just past its trampoline's start. */
    if ((address - sim->trampolines) % JTS_TRAMPOLINE_BYTES)
        return;
    on_instruction(engine, address, size, user);
    if (!sim->halting)
        jts_sim_call_host(sim);
}

static void update_attention(jts_sim *sim)
{
    sim->attentive = sim->step || sim->budget || sim->sample_every;
}

jts_status jts_sim_start_watching(jts_sim *sim)
{
    const jts_addr end = sim->trampolines + JTS_HEAP_REGION_BYTES;
    uc_hook hook;
    update_attention(sim);
    JTS_TRY(jts_sim_check(uc_hook_add(sim->engine, &hook, UC_HOOK_BLOCK, (void *)on_trampoline, sim,
                                      sim->trampolines + JTS_TRAMPOLINE_BYTES, end - 1),
                          "watch trampolines"));
    return jts_sim_check(
        uc_hook_add(sim->engine, &hook, UC_HOOK_CODE, (void *)on_instruction, sim, end, UINT32_MAX),
        "watch instructions");
}

jts_status jts_sim_set_step(jts_machine *machine, jts_sim_step step, void *user)
{
    jts_sim *sim = jts_sim_of(machine);
    if (!sim)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the machine is not a simulator");
    sim->step = step;
    sim->step_user = user;
    update_attention(sim);
    return JTS_OK;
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
    update_attention(sim);
    return JTS_OK;
}

bool jts_sim_interrupt(jts_machine *machine, unsigned count)
{
    jts_sim *sim = (jts_sim *)machine;
    if (atomic_load(&sim->runner) != pthread_self() || sim->in_host)
        return false;
    atomic_fetch_add(&sim->pending_samples, count);
    return true;
}
