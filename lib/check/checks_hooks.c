/* Hooks that change, nest and are skipped. These take a stub down its rarer paths, so they watch
 * everything. */
#include "check/checks.h"

enum {
    HOOKS_ROUNDS = 4,
    HOOKS_NESTING = 4,
    HOOKS_GROWTH_BYTES = 16,
    HOOKS_HOST_FRAME_BYTES = 1024
};

static unsigned hooks_offered(const jts_rig *rig)
{
    return rig->port->offers & JTS_BOTH_HOOKS;
}

static void hooks_describe(jts_rig *rig, const char *situation)
{
    snprintf(rig->situation, sizeof rig->situation, "%s", situation);
}

static const char *check_cleared(jts_rig *rig)
{
    for (unsigned round = 0; round < HOOKS_ROUNDS; round++) {
        const jts_addr sp = rig->stack_top + round * rig->harness->sp_granule;
        hooks_describe(rig, "after the hooks were cleared");
        jts_rig_set_hooks(rig, 0);
        jts_trial_run(rig, &(jts_trial){0}, sp);

        hooks_describe(rig, "with the hooks set again, and cleared during the call");
        jts_rig_set_hooks(rig, hooks_offered(rig));
        jts_trial call = {0};
        jts_trial_begin(rig, &call, sp);
        jts_trial_enter(rig, &call);
        jts_rig_set_hooks(rig, 0);
        jts_trial_compute(rig, &call);
        jts_trial_leave(rig, &call);

        hooks_describe(rig, "with the hooks set again");
        jts_rig_set_hooks(rig, hooks_offered(rig));
        jts_trial_run(rig, &(jts_trial){0}, sp);
    }
    if (jts_switch_sites(rig, false)) {
        jts_trial_run(rig, &(jts_trial){.unhooked = true}, rig->stack_top);
        jts_switch_sites(rig, true);
        jts_trial_run(rig, &(jts_trial){0}, rig->stack_top);
    }
    return NULL;
}

static void call_from_hook(jts_rig *rig, jts_trial *call)
{
    (void)call;
    /* A hook that runs on the host is inside a resume, which keeps a frame below sp. */
    const jts_state in_hook = rig->state;
    const jts_cpu_state host = rig->data->host;
    const jts_addr sp = jts_trial_nested_sp(rig) - HOOKS_HOST_FRAME_BYTES;
    /* The second call finds out whether the first has lifted the guard. */
    for (unsigned i = 0; i < 2; i++)
        jts_trial_run(rig, &(jts_trial){.probe = JTS_PROBE_OTHER, .unhooked = true}, sp);
    rig->data->host = host;
    rig->state = in_hook;
}

static const char *check_recursion(jts_rig *rig)
{
    jts_rig_probe(rig, JTS_PROBE_OTHER);
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, 0);) {
        hooks_describe(rig, "with a hook that runs hooked code");
        for (unsigned round = 0; round < HOOKS_ROUNDS; round++) {
            /* Any other stray value would serve as a guard. */
            rig->fills_zeros = round % 2;
            jts_trial call = {.in_entry_hook = call_from_hook, .in_exit_hook = call_from_hook};
            jts_trial_run(rig, &call, rig->stack_top + round * rig->harness->sp_granule);
        }
    }
    return NULL;
}

/* A call that is stopped in its body, and what it needs to go on from there. */
typedef struct open_call {
    jts_trial call;
    jts_addr sp, link;
} open_call;

static void hooks_open_calls(jts_rig *rig, open_call *calls, size_t count, jts_addr sp)
{
    const unsigned link = rig->arch->link;
    for (size_t i = 0; i < count; i++) {
        calls[i].call = (jts_trial){.probe = i % 2 ? JTS_PROBE_OTHER : JTS_PROBE_LEAF};
        jts_trial_begin(rig, &calls[i].call, sp);
        jts_trial_enter(rig, &calls[i].call);
        calls[i].sp = *jts_state_sp(rig);
        calls[i].link = link == JTS_REG_NONE ? 0 : rig->state.cpu.general[link];
        sp = jts_trial_nested_sp(rig);
    }
}

static void hooks_go_back_to(jts_rig *rig, const open_call *open)
{
    *jts_state_sp(rig) = open->sp;
    if (rig->arch->link != JTS_REG_NONE)
        jts_state_push_return(rig, open->link);
}

static void hooks_close_call(jts_rig *rig, open_call *open)
{
    hooks_go_back_to(rig, open);
    jts_trial_compute(rig, &open->call);
    jts_trial_leave(rig, &open->call);
}

static void hooks_require_exits(jts_rig *rig, unsigned returns, unsigned unwinds)
{
    if (rig->returns != returns || rig->unwinds != unwinds)
        jts_rig_fail(rig, JTS_BLAME_NONE,
                     "exits: expected %u returned and %u unwound, found %u and %u", returns,
                     unwinds, rig->returns, rig->unwinds);
    rig->returns = rig->unwinds = 0;
}

/* It moves the return address down by `growth`, as for more stack arguments. */
static void hooks_tail_call(jts_rig *rig, jts_addr growth)
{
    open_call first;
    hooks_open_calls(rig, &first, 1, rig->stack_top);
    jts_trial second = first.call;
    second.probe = JTS_PROBE_OTHER;
    const jts_addr return_address = jts_state_pop_return(rig);
    second.sp -= growth;
    second.frame_byte = growth ? 0 : second.frame_byte;
    jts_state_fill(rig, &rig->kept_at_entry, second.sp);
    jts_state_push_return(rig, return_address);
    jts_trial_enter(rig, &second);
    jts_trial_compute(rig, &second);
    jts_trial_leave(rig, &second);
    hooks_require_exits(rig, 2, 0);
}

/* Moving code scans jitscope's side stack up to the first clear record. */
static void hooks_require_clear_side_stack(jts_rig *rig)
{
    const jts_call *top = jts_pointer(jts_machine_block(rig->machine)->hook.top);
    if (!rig->port->set_hooks && top && top[1].position)
        jts_rig_fail(rig, JTS_BLAME_NONE,
                     "the position in the record above the side stack's top: expected 0, found "
                     "%#llx",
                     JTS_HEX(top[1].position));
}

static const char *check_pairing(jts_rig *rig)
{
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, JTS_OFFERS_EXIT_HOOK);) {
        hooks_describe(rig, "in nested calls");
        open_call calls[HOOKS_NESTING];
        hooks_open_calls(rig, calls, HOOKS_NESTING, rig->stack_top);
        for (size_t i = HOOKS_NESTING; i-- > 0;)
            hooks_close_call(rig, &calls[i]);
        hooks_require_exits(rig, HOOKS_NESTING, 0);
        hooks_require_clear_side_stack(rig);

        /* With explicit exits, the back end would put one before the jump. */
        hooks_describe(rig, "in a tail call");
        for (unsigned round = 0; round < HOOKS_ROUNDS && !rig->port->site.explicit_exits; round++)
            hooks_tail_call(rig, round % 2 && !rig->port->set_hooks ? HOOKS_GROWTH_BYTES : 0);
    }
    return NULL;
}

/* The outermost call goes on as if by longjmp. It returns at once, or first makes another call. */
static const char *check_unwound(jts_rig *rig)
{
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, JTS_OFFERS_EXIT_HOOK);) {
        for (unsigned round = 0; round < HOOKS_ROUNDS; round++) {
            const unsigned calls_again = round % 2;
            hooks_describe(rig, calls_again ? "in a call after a longjmp" : "after a longjmp");
            open_call calls[HOOKS_NESTING];
            /* A call after fewer finds its record on the side stack used before. */
            const unsigned depth = HOOKS_NESTING - round / 2;
            hooks_open_calls(rig, calls, depth, rig->stack_top);
            if (calls_again) {
                jts_trial again = {0};
                jts_trial_begin(rig, &again, calls[1].call.sp);
                jts_trial_enter(rig, &again);
                again.depth = rig->pending_count - 1;
                if (!rig->port->set_hooks && rig->unwinds != depth - 1)
                    jts_rig_fail(rig, JTS_BLAME_NONE,
                                 "calls unwound by this entry: expected %u, found %u", depth - 1,
                                 rig->unwinds);
                jts_trial_compute(rig, &again);
                jts_trial_leave(rig, &again);
            }
            hooks_close_call(rig, &calls[0]);
            hooks_require_exits(rig, 1 + calls_again, depth - 1);
        }
    }
    return NULL;
}

const jts_check jts_hook_checks[] = {
    {"hook-cleared", check_cleared, JTS_WATCH_ALL, .needs_any = JTS_BOTH_HOOKS},
    {"hook-recursion", check_recursion, JTS_WATCH_ALL, .needs = JTS_OFFERS_NO_RECURSION,
     .needs_any = JTS_BOTH_HOOKS},
    {"exit-pairing", check_pairing, JTS_WATCH_ALL, .needs = JTS_OFFERS_EXIT_HOOK},
    {"exit-unwound", check_unwound, JTS_WATCH_ALL,
     .needs = JTS_OFFERS_EXIT_HOOK | JTS_OFFERS_UNWINDING},
    {0},
};
