/* Runs that do not return, and what they tell the caller. */
#include "sim/sim.h"

#include "base/error.h"
#include "runtime/runtime.h"

void jts_sim_record_fault(jts_sim *sim, jts_fault_kind kind)
{
    if (!sim->halting) {
        sim->fault.kind = kind;
        jts_sim_regs(&sim->machine, &sim->fault.regs);
    }
    sim->halting = true;
}

void jts_sim_halt(jts_sim *sim, jts_fault_kind kind)
{
    jts_sim_record_fault(sim, kind);
    /* A stop alone can be lost after a nested run; a run that resumes here ends too. */
    jts_sim_write_reg(sim->engine, sim->guest->pc, sim->machine.host_return);
    uc_emu_stop(sim->engine);
}

void jts_sim_abort(jts_machine *machine)
{
    jts_sim *sim = jts_sim_of(machine);
    if (sim && sim->depth)
        jts_sim_record_fault(sim, JTS_FAULT_ABORTED);
}

static void on_ignored_trap(uc_engine *engine, void *sim)
{
    jts_sim_record_fault(sim, JTS_FAULT_INSTRUCTION);
    uc_emu_stop(engine);
}

jts_status jts_sim_watch_faults(jts_sim *sim)
{
    uc_hook hook;
    if (sim->guest->ignored_trap)
        JTS_TRY(jts_sim_check(uc_hook_add(sim->engine, &hook, UC_HOOK_INSN, (void *)on_ignored_trap,
                                          sim, 1, 0, sim->guest->ignored_trap),
                              "watch for system calls"));
    return jts_sim_watch_accesses(sim);
}

static void describe_fault(const jts_sim *sim, jts_writer *out)
{
    static const char *const causes[] = {[JTS_FAULT_MEMORY] = "bad memory access",
                                         [JTS_FAULT_INSTRUCTION] = "bad instruction or trap",
                                         [JTS_FAULT_BUDGET] = "instruction budget exhausted",
                                         [JTS_FAULT_MISALIGNED_STACK] =
                                             "call to the host on a misaligned stack",
                                         [JTS_FAULT_ABORTED] = "aborted"};
    const jts_arch *arch = sim->machine.arch;
    const jts_fault *fault = &sim->fault;
    jts_put_text(out, causes[fault->kind]);
    if (fault->kind == JTS_FAULT_MEMORY)
        jts_put_format(out, " to 0x%llx", (unsigned long long)fault->address);
    jts_put_format(out, " in %s at pc 0x%llx;",
                   fault->function[0] ? fault->function : "unknown code",
                   (unsigned long long)fault->regs.pc);
    for (unsigned i = 0; i < arch->general_count; i++)
        jts_put_format(out, " %s=%llx", arch->register_names[i],
                       (unsigned long long)fault->regs.general[i]);
}

/* A trampoline has no name, and it is its caller that is at fault. */
static jts_addr blamed_address(const jts_sim *sim)
{
    const jts_arch *arch = sim->machine.arch;
    const jts_regs *regs = &sim->fault.regs;
    if (!jts_sim_host_function(&sim->machine, regs->pc))
        return regs->pc;
    if (arch->link != JTS_REG_NONE)
        return (regs->general[arch->link] & ~arch->mode_bits) - 1;
    const jts_addr sp = regs->general[arch->sp];
    const unsigned word = arch->info.word_bytes;
    return jts_sim_is_data(sim, sp, word) ? jts_word_load(sp, word) - 1 : regs->pc;
}

jts_status jts_sim_report_fault(jts_sim *sim)
{
    jts_sim_record_fault(sim, JTS_FAULT_INSTRUCTION);
    jts_sim_forget_bad_access(sim);
    jts_fault *fault = &sim->fault;
    jts_runtimes_name_code(&sim->machine, blamed_address(sim), fault->function,
                           sizeof fault->function);
    char text[1024] = "";
    jts_writer out = jts_writer_over(text, sizeof text);
    describe_fault(sim, &out);
    return JTS_FAIL(JTS_ERR_GUEST, "%s guest: %s", sim->machine.arch->info.name, text);
}

const jts_fault *jts_sim_fault(const jts_machine *machine)
{
    const jts_sim *sim = jts_sim_of(machine);
    return sim ? &sim->fault : NULL;
}
