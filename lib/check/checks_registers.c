/* Each register holds its own value while the hooks overwrite all they may. */
#include "check/checks.h"

static const char registers_not_kept[] = "the port does not promise to keep it";

static unsigned registers_widest_vector(const jts_rig *rig)
{
    unsigned widest = 0;
    for (unsigned reg = 0; reg < JTS_VECTOR_COUNT; reg++) {
        widest = JTS_MAX(widest, rig->kept_at_entry.vector_bytes[reg]);
        if (rig->port->offers & JTS_OFFERS_EXIT_HOOK)
            widest = JTS_MAX(widest, rig->kept_at_exit.vector_bytes[reg]);
    }
    return widest;
}

static const char *check_vectors(jts_rig *rig)
{
    return registers_widest_vector(rig) ? jts_check_calls(rig) : registers_not_kept;
}

static bool has_wide_vectors(const jts_harness *harness, const jts_port *port)
{
    (void)port;
    return harness->wide_vectors != NULL;
}

static const char *check_full_width(jts_rig *rig)
{
    const jts_cpu *cpu = &rig->machine->cpu;
    if (cpu->vector_bytes <= rig->harness->base_vector_bytes && !cpu->sve) {
        snprintf(rig->situation, sizeof rig->situation, "this CPU has no %s",
                 rig->harness->wide_vectors);
        return rig->situation;
    }
    const bool kept = rig->kept_at_entry.everything ||
                      registers_widest_vector(rig) > rig->harness->base_vector_bytes;
    return kept ? jts_check_calls_at_every_offset(rig) : registers_not_kept;
}

static const char *check_flags(jts_rig *rig)
{
    const bool kept = rig->kept_at_entry.flags ||
                      (rig->port->offers & JTS_OFFERS_EXIT_HOOK && rig->kept_at_exit.flags);
    return kept ? jts_check_calls(rig) : registers_not_kept;
}

static const char *check_if_everything_is_kept(jts_rig *rig)
{
    return rig->kept_at_entry.everything ? jts_check_calls(rig) : registers_not_kept;
}

static bool has_float_stack(const jts_harness *harness, const jts_port *port)
{
    (void)port;
    return harness->float_stack != NULL;
}

static const char *check_float_stack(jts_rig *rig)
{
    const bool kept = rig->kept_at_entry.floats ||
                      (rig->port->offers & JTS_OFFERS_EXIT_HOOK && rig->kept_at_exit.floats);
    return kept ? jts_check_calls(rig) : registers_not_kept;
}

const jts_check jts_register_checks[] = {
    {"registers-general", jts_check_calls_at_every_offset, JTS_WATCH_GENERAL,
     .needs_any = JTS_BOTH_HOOKS},
    {"registers-vector", check_vectors, JTS_WATCH_VECTORS, .needs_any = JTS_BOTH_HOOKS},
    {"registers-full-width", check_full_width, JTS_WATCH_FULL_WIDTH, .needs_any = JTS_BOTH_HOOKS,
     .applies = has_wide_vectors},
    {"registers-flags", check_flags, JTS_WATCH_FLAGS, .needs_any = JTS_BOTH_HOOKS},
    {"registers-fp-control", check_if_everything_is_kept, JTS_WATCH_FLOAT_CONTROL,
     .needs_any = JTS_BOTH_HOOKS},
    {"registers-x87", check_float_stack, JTS_WATCH_FLOAT_STACK, .needs_any = JTS_BOTH_HOOKS,
     .applies = has_float_stack},
    {"registers-errno", check_if_everything_is_kept, JTS_WATCH_ERRNO, .needs_any = JTS_BOTH_HOOKS},
    {0},
};
