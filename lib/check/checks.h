/* The list of checks. */
#ifndef JTS_CHECK_CHECKS_H
#define JTS_CHECK_CHECKS_H

#include "check/trial.h"

typedef struct jts_check {
    const char *name;
    /* Returns NULL once it has passed, or why it could not check. A failure does not return. */
    const char *(*run)(jts_rig *rig);
    unsigned watch;
    unsigned needs;     /* every one of these JTS_OFFERS_ bits */
    unsigned needs_any; /* and one of these */
    /* False where the ISA or the convention has no such thing. NULL: it always applies. */
    bool (*applies)(const jts_harness *harness, const jts_port *port);
} jts_check;

/* Each list ends with a NULL name. */
extern const jts_check jts_stack_checks[], jts_register_checks[], jts_return_checks[],
    jts_hook_checks[], jts_signature_checks[], jts_stepped_checks[], jts_speed_checks[];

/* Why a check that steps could not run. */
#define JTS_NEEDS_STEPPING "it steps each instruction, so use the simulator"

/* Sets each combination of the offered hooks in turn, among those that hold all of `needed`:
 *
 *     for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, 0);)
 */
bool jts_next_hooks(jts_rig *rig, unsigned *hooks, unsigned needed);

/* Switches the sites of a patchable port. False if it has none of jitscope's. */
bool jts_switch_sites(jts_rig *rig, bool on);

/* Calls the leaf with each combination of hooks, from an aligned stack. */
const char *jts_check_calls(jts_rig *rig);

/* The same, from every offset that the stack pointer can have, and then the framed probe. */
const char *jts_check_calls_at_every_offset(jts_rig *rig);

/* Runs the checks whose results are not marked as not checked, and fills those in. Stops early only
 * with options->stop_at_failure, and then lowers *count. */
jts_status jts_checks_isolate(const jts_port *port, const jts_check_options *options,
                              const jts_check *const *checks, jts_check_result *results,
                              size_t *count);

#endif
