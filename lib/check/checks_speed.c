/* jitscope's stubs take their fast paths. Stepping shows that with no clock. */
#include "check/checks.h"
#include "hook/state.h"
#include "runtime/runtime.h"

enum { SPEED_PREDICTIONS = 8, SPEED_USUAL_CALLS = 3 };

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
        return JTS_NEEDS_STEPPING;
    jts_rig_step_with(rig, step_only);
    for (unsigned round = 0; round < SPEED_PREDICTIONS; round++) {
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

static void speed_call_leaf(jts_rig *rig, unsigned count)
{
    while (count--)
        jts_trial_run(rig, &(jts_trial){0}, rig->stack_top);
}

static bool has_inline_side_stack(const jts_harness *harness, const jts_port *port)
{
    return harness->inline_side_stack && rewrites_returns_as_ours(harness, port);
}

static void refuse_c_code(jts_rig *rig, const jts_regs *regs)
{
    if (jts_machine_owns_code(rig->machine, regs->pc, 1) && !rig->host_call_count)
        return;
    jts_rig_fail(rig, JTS_BLAME_LATEST,
                 "a call like the one before it: expected the stub to keep the side stack, found "
                 "that it called C");
}

static const char *check_side_stack(jts_rig *rig)
{
    if (!rig->can_step)
        return JTS_NEEDS_STEPPING;
    jts_rig_probe(rig, JTS_PROBE_LEAF);
    const jts_stub *stub = rig->runtime->hooks->stubs;
    if (!stub || !stub->plan.expects_exits)
        return "no exit hook was set when the site was emitted";
    /* The first call with new hooks may take any path. */
    jts_rig_set_hooks(rig, JTS_BOTH_HOOKS);
    speed_call_leaf(rig, 1);
    rig->host_call_count = 0;
    jts_rig_step_with(rig, refuse_c_code);
    speed_call_leaf(rig, SPEED_USUAL_CALLS);
    return NULL;
}

static bool has_slow_saves(const jts_harness *harness, const jts_port *port)
{
    return harness->slow_save && !port->set_hooks;
}

static void refuse_slow_saves(jts_rig *rig, const jts_regs *regs)
{
    if (!jts_machine_owns_code(rig->machine, regs->pc, 1))
        return;
    const char *name = rig->harness->slow_save(&rig->machine->cpu, jts_pointer(regs->pc));
    if (name)
        jts_rig_fail(rig, JTS_BLAME_LATEST,
                     "the save of units that are not in use: expected plain moves, found %s", name);
}

static const char *check_saves(jts_rig *rig)
{
    if (!rig->can_step)
        return JTS_NEEDS_STEPPING;
    rig->at_rest = true;
    if (rig->kept_at_entry.everything) {
        jts_rig_step_with(rig, step_only);
        jts_state_fill(rig, &rig->kept_at_entry, rig->stack_top);
        jts_rig_resume(rig, rig->rest_query);
        jts_rig_step_with(rig, NULL);
        if (rig->state.cpu.general[0])
            return "stepping keeps this CPU's units in use";
    }
    jts_rig_step_with(rig, refuse_slow_saves);
    for (unsigned hooks = 0;
         jts_next_hooks(rig, &hooks, rig->port->offers & JTS_OFFERS_ENTRY_HOOK);)
        speed_call_leaf(rig, SPEED_USUAL_CALLS);
    return NULL;
}

const jts_check jts_speed_checks[] = {
    {"speed-prediction", check_prediction, .needs = JTS_OFFERS_EXIT_HOOK,
     .applies = rewrites_returns_as_ours},
    {"speed-side-stack", check_side_stack, .needs = JTS_BOTH_HOOKS,
     .applies = has_inline_side_stack},
    {"speed-saves", check_saves, .needs_any = JTS_BOTH_HOOKS, .applies = has_slow_saves},
    {0},
};
