/* The stack at the hooks, in the function and back in its caller. */
#include "check/checks.h"

/* Enough for each flag to be seen set and clear. */
enum { STACK_ALIGNED_ROUNDS = 8 };

bool jts_next_hooks(jts_rig *rig, unsigned *hooks, unsigned needed)
{
    static const char *const names[] = {"", "the entry hook", "the exit hook", "both hooks"};
    do
        ++*hooks;
    while (*hooks <= JTS_BOTH_HOOKS && (*hooks & ~rig->port->offers || needed & ~*hooks));
    if (*hooks > JTS_BOTH_HOOKS)
        return false;
    jts_rig_set_hooks(rig, *hooks);
    snprintf(rig->situation, sizeof rig->situation, "with %s set", names[*hooks]);
    return true;
}

bool jts_switch_sites(jts_rig *rig, bool on)
{
    if (!rig->port->site.patchable || rig->port->set_hooks)
        return false;
    snprintf(rig->situation, sizeof rig->situation, "with the site switched %s", on ? "on" : "off");
    jts_rig_require(rig, jts_site_switch_all(rig->runtime, on), "switching the sites");
    return true;
}

const char *jts_check_calls(jts_rig *rig)
{
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, 0);)
        for (unsigned round = 0; round < STACK_ALIGNED_ROUNDS; round++)
            jts_trial_run(rig, &(jts_trial){.probe = round % 2 ? JTS_PROBE_OTHER : JTS_PROBE_LEAF},
                          rig->stack_top - round * rig->arch->stack_alignment);
    return NULL;
}

const char *jts_check_calls_at_every_offset(jts_rig *rig)
{
    for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, 0);) {
        const size_t used = strlen(rig->situation);
        for (unsigned offset = 0; offset < JTS_STACK_PERIOD; offset += rig->sp_step) {
            snprintf(rig->situation + used, sizeof rig->situation - used,
                     ", called with sp %u bytes past a multiple of %d", offset, JTS_STACK_PERIOD);
            jts_trial_run(rig, &(jts_trial){0}, rig->stack_top + offset);
        }
        /* A prologue may keep registers in its shadow space. */
        snprintf(rig->situation + used, sizeof rig->situation - used, ", in the framed probe");
        if (rig->port->offers & JTS_OFFERS_FRAMES && !rig->uses_shadow_space)
            jts_trial_run(rig, &(jts_trial){.probe = JTS_PROBE_FRAMED}, rig->stack_top);
    }
    return NULL;
}

static bool has_shadow_space(const jts_harness *harness, const jts_port *port)
{
    return jts_harness_convention_get(harness, port->site.convention)->shadow_bytes ||
           jts_harness_convention_get(harness, port->hook_convention)->shadow_bytes;
}

/* The hooks and the function overwrite what their conventions give them above sp. */
static const char *check_shadow_space(jts_rig *rig)
{
    rig->uses_shadow_space = true;
    return jts_check_calls_at_every_offset(rig);
}

const jts_check jts_stack_checks[] = {
    {"stack-alignment", jts_check_calls_at_every_offset, JTS_WATCH_ALIGNMENT,
     .needs_any = JTS_BOTH_HOOKS},
    {"stack-pointer", jts_check_calls_at_every_offset, JTS_WATCH_SP, .needs_any = JTS_BOTH_HOOKS},
    {"stack-caller-frame", jts_check_calls_at_every_offset, JTS_WATCH_CALLER_FRAME,
     .needs_any = JTS_BOTH_HOOKS},
    {"stack-shadow-space", check_shadow_space,
     JTS_WATCH_SP | JTS_WATCH_CALLER_FRAME | JTS_WATCH_GENERAL | JTS_WATCH_VECTORS,
     .needs_any = JTS_BOTH_HOOKS, .applies = has_shadow_space},
    {0},
};
