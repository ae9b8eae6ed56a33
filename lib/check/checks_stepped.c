/* What must hold before every instruction. */
#include "check/checks.h"
#include "check/walk.h"

enum { STEPPED_SIGNAL_FRAME_BYTES = 12 << 10 };

static void destroy_below_sp(jts_rig *rig, const jts_regs *regs)
{
    const jts_addr sp = regs->general[rig->arch->sp];
    const jts_addr end = sp - rig->convention->red_zone_bytes;
    if (rig->stack_top + JTS_STACK_PERIOD - sp > 4 * STEPPED_SIGNAL_FRAME_BYTES ||
        sp % rig->harness->sp_granule)
        jts_rig_fail(rig, rig->arch->sp,
                     "%s: expected a multiple of %u within the stack, where a signal could be "
                     "taken, found %#llx",
                     rig->arch->register_names[rig->arch->sp], rig->harness->sp_granule,
                     JTS_HEX(sp));
    memset(jts_pointer(end - STEPPED_SIGNAL_FRAME_BYTES), 0x5a, STEPPED_SIGNAL_FRAME_BYTES);
}

static const char *check_signals(jts_rig *rig)
{
    if (!rig->can_step)
        return JTS_NEEDS_STEPPING;
    jts_rig_step_with(rig, destroy_below_sp);
    unsigned hooks = 0;
    do {
        snprintf(rig->situation, sizeof rig->situation,
                 "with the stack below sp overwritten before each instruction, as by a signal");
        jts_trial_run(rig, &(jts_trial){0}, rig->stack_top);
        jts_trial_run(rig, &(jts_trial){0}, rig->stack_top + rig->harness->sp_granule);
    } while (jts_next_hooks(rig, &hooks, 0));
    return NULL;
}

static const jts_trial *stepped_call;

static void walk_from_step(jts_rig *rig, const jts_regs *regs)
{
    jts_walk_require(rig, stepped_call, regs);
}

static void walk_through_call(jts_rig *rig, jts_probe_id probe, unsigned base)
{
    jts_trial call = {.probe = probe};
    stepped_call = &call;
    jts_walk_begin_call(rig, &call, base, false);
    jts_trial_enter(rig, &call);
    if (probe == JTS_PROBE_FRAMED)
        jts_trial_compute(rig, &call);
    jts_walk_require_at_body(rig, &call);
    jts_trial_leave(rig, &call);
    stepped_call = NULL;
}

static const char *check_frames(jts_rig *rig)
{
    if (!rig->simulator)
        return JTS_NEEDS_STEPPING;
    jts_rig_step_with(rig, walk_from_step);
    unsigned hooks = 0;
    do {
        walk_through_call(rig, JTS_PROBE_LEAF, rig->convention->fp);
        walk_through_call(rig, JTS_PROBE_FRAMED, rig->convention->fp);
    } while (jts_next_hooks(rig, &hooks, 0));

    for (unsigned base = 0; base < rig->arch->general_count; base++) {
        if (!(rig->arch->callee_saved >> base & 1) || base == rig->convention->fp)
            continue;
        snprintf(rig->situation, sizeof rig->situation,
                 "with a caller whose frame is found through %s", rig->arch->register_names[base]);
        walk_through_call(rig, JTS_PROBE_FRAMED, base);
    }
    if (jts_switch_sites(rig, false)) {
        jts_rig_set_hooks(rig, 0);
        walk_through_call(rig, JTS_PROBE_FRAMED, rig->convention->fp);
        jts_switch_sites(rig, true);
    }
    return NULL;
}

static bool has_landing_pads(const jts_harness *harness, const jts_port *port)
{
    return harness->landing_pad.size && port->site.landing_pad;
}

static void require_landing_pad(jts_rig *rig, const jts_regs *regs)
{
    const jts_probe_code *probe = &rig->probes[JTS_PROBE_LEAF];
    if (regs->pc - probe->address >= JTS_PROBE_MAX_BYTES)
        return;
    const jts_trace *trace = &rig->trace;
    if (regs->pc != probe->address) {
        const jts_addr before = trace->steps[(trace->count - 2) % JTS_TRACE_STEPS].pc;
        if (!rig->harness->needs_landing_pad(jts_pointer(before)))
            return;
    }
    const jts_opcode pad = rig->harness->landing_pad;
    const uint64_t found = jts_word_load(regs->pc, pad.size);
    if (found != pad.bytes)
        jts_rig_fail(rig, JTS_BLAME_NONE,
                     "probe+%#llx, which an indirect branch reaches: expected the landing pad "
                     "%#llx, found %#llx",
                     JTS_HEX(regs->pc - probe->address), JTS_HEX(pad.bytes), JTS_HEX(found));
}

static const char *check_landing_pads(jts_rig *rig)
{
    if (!rig->can_step)
        return JTS_NEEDS_STEPPING;
    jts_rig_step_with(rig, require_landing_pad);
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, 0);)
        jts_trial_run(rig, &(jts_trial){0}, rig->stack_top);
    return NULL;
}

const jts_check jts_stepped_checks[] = {
    {"stack-signals", check_signals, JTS_WATCH_ALL, .needs_any = JTS_BOTH_HOOKS},
    {"landing-pads", check_landing_pads, .needs_any = JTS_BOTH_HOOKS, .applies = has_landing_pads},
    {"frames", check_frames, .needs = JTS_OFFERS_FRAMES},
    {0},
};
