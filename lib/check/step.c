/* Steps through a port's code, and finds the instruction behind a failure. */
#include "check/rig.h"

#include "code/registry.h"
#include "runtime/runtime.h"

enum { STEP_REGISTER_CALL_BYTES = 4 };

/* Its runtime deadlocks if a step lands inside it. */
#ifdef __SANITIZE_THREAD__
enum { STEP_UNDER_THREAD_SANITIZER = true };
#else
enum { STEP_UNDER_THREAD_SANITIZER = false };
#endif

bool jts_rig_try_stepping(jts_rig *rig)
{
    const jts_float_stack *floats = rig->harness->float_stack;
    if (rig->simulator || !rig->harness->trap_flag || STEP_UNDER_THREAD_SANITIZER)
        return rig->simulator != NULL;
    /* Natively each step is a signal, and qemu-i386 empties the x87 stack at every one. */
    jts_state_fill(rig, &rig->kept_by_callee, rig->stack_top);
    floats->set_depth(&rig->state.cpu, 1);
    rig->stepping = true;
    jts_rig_resume(rig, rig->sign);
    rig->stepping = false;
    return floats->depth(&rig->state.cpu) == 1;
}

void jts_rig_step_with(jts_rig *rig, jts_rig_step on_step)
{
    const bool stepping = on_step || rig->tracing;
    if (rig->simulator && stepping != rig->stepping)
        jts_rig_require(
            rig, rig->simulator->set_step(rig->machine, stepping ? jts_rig_take_step : NULL, rig),
            "stepping");
    rig->stepping = stepping && rig->can_step;
    rig->on_step = on_step;
}

static const jts_regs *trace_step(const jts_trace *trace, size_t index)
{
    return &trace->steps[index % JTS_TRACE_STEPS];
}

static size_t trace_oldest(const jts_trace *trace)
{
    return trace->count > JTS_TRACE_STEPS ? trace->count - JTS_TRACE_STEPS : 0;
}

static bool trace_is_own(const jts_rig *rig, size_t index)
{
    return jts_rig_is_own_code(rig, trace_step(&rig->trace, index)->pc);
}

static void trace_note_writers(jts_rig *rig)
{
    jts_trace *trace = &rig->trace;
    for (unsigned i = 0; i < JTS_COUNT(trace->writers); i++) {
        const bool vector = i < JTS_VECTOR_COUNT;
        if (vector && i >= rig->machine->cpu.vector_count)
            continue;
        const uint64_t now =
            rig->simulator->fingerprint(rig->machine, vector, i % JTS_VECTOR_COUNT);
        if (now != trace->fingerprints[i] || !trace->count)
            trace->writers[i] = trace->count;
        trace->fingerprints[i] = now;
    }
}

void jts_rig_take_step(const jts_regs *regs, void *user)
{
    jts_rig *rig = user;
    jts_trace *trace = &rig->trace;
    const bool own = jts_rig_is_own_code(rig, regs->pc);
    if (own && (!trace->count || trace_is_own(rig, trace->count - 1)))
        return;
    if (trace->guarded && !trace->guard_writer &&
        memcmp(jts_pointer(trace->guarded), trace->guarded_bytes, JTS_GUARDED_BYTES) != 0)
        trace->guard_writer = trace->count;
    if (rig->tracing && rig->simulator)
        trace_note_writers(rig);
    trace->steps[trace->count++ % JTS_TRACE_STEPS] = *regs;

    if (trace->count > JTS_LOOP_INSTRUCTIONS)
        jts_rig_fail(rig, JTS_BLAME_LATEST, "a loop that does not end");
    if (!own && rig->on_step)
        rig->on_step(rig, regs);
}

bool jts_rig_ran_just_before(const jts_rig *rig, jts_addr address)
{
    for (size_t i = trace_oldest(&rig->trace); i < rig->trace.count; i++)
        if ((address & ~rig->arch->mode_bits) - 1 - trace_step(&rig->trace, i)->pc <
            STEP_REGISTER_CALL_BYTES)
            return true;
    return false;
}

static bool step_is_thumb(const jts_rig *rig, jts_addr pc)
{
    /* No other thread changes the registry. */
    jts_code_view view;
    return jts_registry_find(rig->runtime->registry, pc, &view) ? view.thumb
                                                                : rig->convention->mode != 0;
}

void jts_rig_describe(const jts_rig *rig, jts_addr pc, jts_writer *out)
{
    jts_code_info info;
    char name[64], text[96];
    if (jts_code_lookup(rig->runtime, pc, &info, name, sizeof name))
        jts_put_format(out, "%s+%#llx", name, JTS_HEX(pc - info.address));
    else if (pc - rig->code_end < JTS_PROBE_COUNT * JTS_PROBE_MAX_BYTES)
        jts_put_format(out, "probe+%#llx", JTS_HEX((pc - rig->code_end) % JTS_PROBE_MAX_BYTES));
    else
        jts_put_format(out, "%#llx", JTS_HEX(pc));
    if (rig->simulator && jts_machine_owns_code(rig->machine, pc, 1) &&
        rig->simulator->disassemble(rig->port->isa, step_is_thumb(rig, pc), pc, text, sizeof text))
        jts_put_format(out, ": %s", text);
}

/* Each returns 1 + the index of a step, or 0. */

static size_t trace_latest(const jts_rig *rig, size_t before)
{
    while (before > trace_oldest(&rig->trace) && trace_is_own(rig, before - 1))
        before--;
    return before > trace_oldest(&rig->trace) ? before : 0;
}

static bool trace_is_hook(const jts_rig *rig, size_t index)
{
    const jts_addr pc = trace_step(&rig->trace, index)->pc | rig->hook_convention->mode;
    for (size_t i = 0; i < JTS_MAX_HOST_CALLS; i++)
        if (pc == rig->host_calls[i].stop.address)
            return true;
    return pc == jts_rig_stop(rig, rig->hook_convention, JTS_STOP_ENTRY_HOOK)->address ||
           pc == jts_rig_stop(rig, rig->hook_convention, JTS_STOP_EXIT_HOOK)->address;
}

static size_t trace_latest_hook(const jts_rig *rig)
{
    for (size_t end = rig->trace.count; end > trace_oldest(&rig->trace); end--)
        if (trace_is_hook(rig, end - 1))
            return end;
    return 0;
}

static size_t trace_latest_change(const jts_rig *rig, unsigned reg)
{
    const jts_trace *trace = &rig->trace;
    for (size_t end = trace->count; end > trace_oldest(trace) + 1; end--)
        if (trace_step(trace, end - 2)->general[reg] != trace_step(trace, end - 1)->general[reg])
            return end - 1;
    return 0;
}

static size_t trace_culprit(const jts_rig *rig, unsigned suspect)
{
    switch (suspect) {
    case JTS_BLAME_NONE:
        return 0;
    case JTS_BLAME_LATEST:
        return trace_latest(rig, rig->trace.count);
    case JTS_BLAME_HOOK:
        return trace_latest_hook(rig);
    case JTS_BLAME_GUARD:
        return rig->trace.guard_writer > trace_oldest(&rig->trace) ? rig->trace.guard_writer : 0;
    default:
        break;
    }
    if (suspect < JTS_BLAME_VECTOR)
        return trace_latest_change(rig, suspect);
    const size_t writer = rig->trace.writers[suspect - JTS_BLAME_VECTOR];
    return writer > trace_oldest(&rig->trace) ? writer : 0;
}

void jts_rig_blame(const jts_rig *rig, unsigned suspect, jts_writer *out)
{
    if (!rig->stepping)
        return;
    size_t culprit = trace_culprit(rig, suspect);
    const char *lead = suspect == JTS_BLAME_LATEST ? "after" : "written by";
    if (culprit && trace_is_own(rig, culprit - 1)) {
        lead = "overwritten by the hook, called at";
        culprit = trace_is_hook(rig, culprit - 1) ? trace_latest(rig, culprit) : 0;
    } else if (!culprit && suspect < JTS_REG_COUNT) {
        lead = "not written by any instruction up to";
        culprit = trace_latest(rig, rig->trace.count);
    }
    if (!culprit)
        return;
    jts_put_format(out, "\n%s ", lead);
    jts_rig_describe(rig, trace_step(&rig->trace, culprit - 1)->pc, out);
}
