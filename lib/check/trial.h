/* One call of a probe, taken in two halves: from the caller to the body, and back. On the way the
 * hooks overwrite all they may, and whatever the check watches is compared. */
#ifndef JTS_CHECK_TRIAL_H
#define JTS_CHECK_TRIAL_H

#include "check/rig.h"

typedef struct jts_trial jts_trial;

struct jts_trial {
    /* What a check may set. */
    jts_probe_id probe;
    const jts_harness_convention *caller; /* default: the probe's */
    void (*in_entry_hook)(jts_rig *rig, jts_trial *call);
    void (*in_exit_hook)(jts_rig *rig, jts_trial *call);
    void *user;
    bool unhooked; /* no hook may be called, even if one is set */

    jts_addr sp;                /* the caller's */
    const jts_stop_code *lands; /* where it must return */
    bool diverted;
    jts_state entered;  /* at the function's first instruction */
    jts_addr location;  /* as the entry hook was given it */
    uint8_t frame_byte; /* from which the caller's frame is filled; 0 if it is not */
    size_t depth;       /* of rig->pending before it */
};

/* Sets rig->state to the probe's first instruction, with new values in the registers and in the
 * caller's frame, which begins at `sp`. */
void jts_trial_begin(jts_rig *rig, jts_trial *call, jts_addr sp);

/* As jts_trial_begin, when rig->state holds the caller's registers already. */
void jts_trial_begin_here(jts_rig *rig, jts_trial *call);

void jts_trial_enter(jts_rig *rig, jts_trial *call);

/* Does the body's work: new values in the registers. */
void jts_trial_compute(jts_rig *rig, const jts_trial *call);

/* From the end of the body. The calls that it made and left pending must be unwound. */
void jts_trial_leave(jts_rig *rig, jts_trial *call);

/* All four. */
void jts_trial_run(jts_rig *rig, jts_trial *call, jts_addr sp);

/* Where a function that is stopped now may begin a call. */
jts_addr jts_trial_nested_sp(jts_rig *rig);

/* From the entry hook: has the function return to a different stop. */
void jts_trial_divert(jts_rig *rig, jts_trial *call, const jts_harness_convention *convention);

/* The hooks that the library holds on a simulator, for when its C code calls them. */
void jts_trial_entry_hook_on_host(uintptr_t function, uintptr_t location, void *user);
void jts_trial_exit_hook_on_host(uintptr_t function, jts_exit_kind kind, void *user);

#endif
