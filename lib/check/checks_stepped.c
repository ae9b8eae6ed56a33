/* What must hold before every instruction. */
#include "check/checks.h"
#include "check/walk.h"

enum { STEPPED_SIGNAL_FRAME_BYTES = 12 << 10, STEPPED_PREDICTION_ROUNDS = 8 };

static const char stepped_needs_simulator[] = "it steps each instruction, so use the simulator";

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
        return stepped_needs_simulator;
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
        return stepped_needs_simulator;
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

static void step_only(jts_rig *rig, const jts_regs *regs)
{
    (void)rig, (void)regs;
}

static bool rewrites_returns_as_ours(const jts_harness *harness, const jts_port *port)
{
    (void)harness;
    return !port->set_hooks && !port->site.explicit_exits;
}

/* Returns the address that the function is to return to. */
static jts_addr prediction_enter(jts_rig *rig, jts_trial *call)
{
    jts_trial_begin(rig, call, rig->stack_top);
    call->depth = 0;
    jts_trial_enter(rig, call);
    const jts_addr address = jts_state_pop_return(rig);
    jts_state_push_return(rig, address);
    jts_trial_compute(rig, call);
    return address;
}

/* jitscope's stubs take a return address over by making a call, so that the return is predicted.
 * With no exit hook they must not make that call. */
static const char *check_prediction(jts_rig *rig)
{
    if (!rig->can_step)
        return stepped_needs_simulator;
    jts_rig_step_with(rig, step_only);
    for (unsigned round = 0; round < STEPPED_PREDICTION_ROUNDS; round++) {
        jts_trial call = {0};
        jts_rig_set_hooks(rig, JTS_OFFERS_EXIT_HOOK);
        /* An entry that finds a skipped call takes the stub's general path. */
        if (round % 2 && rig->port->offers & JTS_OFFERS_UNWINDING)
            prediction_enter(rig, &call);
        const jts_addr thunk = prediction_enter(rig, &call);
        if (!jts_rig_ran_just_before(rig, thunk))
            jts_rig_fail(rig, JTS_BLAME_NONE,
                         "the return address: expected one that a call left, found %#llx",
                         JTS_HEX(thunk));
        jts_trial_leave(rig, &call);

        jts_rig_set_hooks(rig, rig->port->offers & JTS_OFFERS_ENTRY_HOOK);
        if (prediction_enter(rig, &call) != thunk && jts_rig_ran_just_before(rig, thunk))
            jts_rig_fail(rig, JTS_BLAME_NONE,
                         "with no exit hook, the call before %#llx never returns", JTS_HEX(thunk));
        jts_trial_leave(rig, &call);
    }
    return NULL;
}

const jts_check jts_stepped_checks[] = {
    {"stack-signals", check_signals, JTS_WATCH_ALL, .needs_any = JTS_BOTH_HOOKS},
    {"exit-prediction", check_prediction, .needs = JTS_OFFERS_EXIT_HOOK,
     .applies = rewrites_returns_as_ours},
    {"frames", check_frames, .needs = JTS_OFFERS_FRAMES},
    {0},
};
