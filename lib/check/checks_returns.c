/* What the hooks are told, and what becomes of the return address. */
#include "check/checks.h"
#include "check/walk.h"

enum { RETURNS_ADDRESS_BITS = 48 }; /* a signature lies above them */

static const char *check_location(jts_rig *rig)
{
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, JTS_OFFERS_ENTRY_HOOK);)
        for (unsigned offset = 0; offset < JTS_STACK_PERIOD; offset += rig->sp_step)
            jts_trial_run(rig, &(jts_trial){0}, rig->stack_top + offset);
    return NULL;
}

static void divert_to_convention(jts_rig *rig, jts_trial *call)
{
    jts_trial_divert(rig, call, call->user);
}

static void call_diverted(jts_rig *rig, const jts_harness_convention *caller,
                          const jts_harness_convention *target)
{
    jts_trial call = {
        .caller = caller, .in_entry_hook = divert_to_convention, .user = (void *)target};
    jts_trial_run(rig, &call, rig->stack_top);
}

static const char *check_divert(jts_rig *rig)
{
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, JTS_OFFERS_ENTRY_HOOK);)
        call_diverted(rig, rig->convention, rig->convention);
    return NULL;
}

static bool has_modes(const jts_harness *harness, const jts_port *port)
{
    (void)port;
    return harness->conventions[harness->convention_count - 1].mode != 0;
}

static void interwork_from(jts_rig *rig, const jts_harness_convention *caller)
{
    const int used =
        snprintf(rig->situation, sizeof rig->situation, "with %s hooks, called from %s code",
                 rig->hook_convention->name, caller->name);
    jts_trial_run(rig, &(jts_trial){.caller = caller}, rig->stack_top);
    for (size_t i = 0; rig->hooks & JTS_OFFERS_ENTRY_HOOK && i < rig->harness->convention_count;
         i++) {
        const jts_harness_convention *target = &rig->harness->conventions[i];
        snprintf(rig->situation + used, sizeof rig->situation - (size_t)used,
                 " and diverted to %s code", target->name);
        call_diverted(rig, caller, target);
    }
}

/* Callers, hooks and diverted returns in each instruction set. */
static const char *check_interworking(jts_rig *rig)
{
    const jts_harness_convention *declared = rig->hook_convention;
    for (size_t i = 0; i < rig->harness->convention_count; i++) {
        rig->hook_convention = &rig->harness->conventions[i];
        for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, 0);)
            for (size_t caller = 0; caller < rig->harness->convention_count; caller++)
                interwork_from(rig, &rig->harness->conventions[caller]);
    }
    rig->hook_convention = declared;
    return NULL;
}

/* The kit as a profiler that rewrites return addresses. */

static void keep_and_divert(jts_rig *rig, jts_trial *call)
{
    rig->data->kept_return_address = call->lands->address;
    jts_trial_divert(rig, call, rig->convention);
}

static uintptr_t resolve_diverted(uintptr_t location, void *user)
{
    const jts_rig *rig = user;
    const jts_addr diverted = jts_rig_stop(rig, rig->convention, JTS_STOP_DIVERTED)->address;
    const jts_addr difference = jts_word_load(location, rig->word) ^ diverted;
    return difference << (64 - RETURNS_ADDRESS_BITS) ? location
                                                     : (uintptr_t)&rig->data->kept_return_address;
}

static const char *check_resolver(jts_rig *rig)
{
    const jts_addr kept = jts_address(&rig->data->kept_return_address);
    jts_rig_require(rig, jts_set_resolver(rig->runtime, resolve_diverted, rig),
                    "setting a resolver");
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, JTS_OFFERS_ENTRY_HOOK);) {
        jts_trial call = {.probe = JTS_PROBE_FRAMED, .in_entry_hook = keep_and_divert};
        jts_walk_begin_call(rig, &call, rig->convention->fp, false);
        jts_trial_enter(rig, &call);
        jts_trial_compute(rig, &call);
        const jts_addr location = jts_walk_require_at_body(rig, &call);
        if (location != kept)
            jts_rig_fail(rig, JTS_BLAME_NONE,
                         "the walk's return_addr_location: expected the resolver's %#llx, found "
                         "%#llx",
                         JTS_HEX(kept), JTS_HEX(location));
        jts_trial_leave(rig, &call);
    }
    jts_set_resolver(rig->runtime, NULL, NULL);
    return NULL;
}

static bool has_signing(const jts_harness *harness, const jts_port *port)
{
    (void)port;
    return harness->sign.size != 0;
}

/* The caller's frame holds a signed address, and so does the probe's if its prologue signs. */
static const char *check_signed(jts_rig *rig)
{
    if (!rig->machine->cpu.signs_returns)
        return "this CPU has no pointer authentication";
    unsigned hooks = 0;
    do {
        jts_trial call = {.probe = JTS_PROBE_FRAMED};
        jts_walk_begin_call(rig, &call, rig->convention->fp, true);
        jts_trial_enter(rig, &call);
        jts_trial_compute(rig, &call);
        jts_walk_require_at_body(rig, &call);
        jts_trial_leave(rig, &call);
    } while (jts_next_hooks(rig, &hooks, 0));
    return NULL;
}

const jts_check jts_return_checks[] = {
    {"return-function", jts_check_calls, JTS_WATCH_ARGUMENTS, .needs_any = JTS_BOTH_HOOKS},
    {"return-location", check_location, JTS_WATCH_LOCATION, .needs = JTS_OFFERS_ENTRY_HOOK},
    {"return-divert", check_divert, JTS_WATCH_SP, .needs = JTS_OFFERS_ENTRY_HOOK},
    {"return-interworking", check_interworking, JTS_WATCH_SP, .needs_any = JTS_BOTH_HOOKS,
     .applies = has_modes},
    {"return-resolver", check_resolver, .needs = JTS_OFFERS_ENTRY_HOOK | JTS_OFFERS_FRAMES},
    {"return-signed", check_signed, JTS_WATCH_LOCATION, .needs = JTS_OFFERS_FRAMES,
     .applies = has_signing},
    {0},
};
