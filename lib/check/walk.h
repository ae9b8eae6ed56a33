/* Holds the walker's view of a probe against the true stack. */
#ifndef JTS_CHECK_WALK_H
#define JTS_CHECK_WALK_H

#include "check/trial.h"

/* Begins a call whose caller has a caller too. Its frame is found through `base`, a register that
 * the probe must keep, so a walk gets past it only if it recovers that register. With `signs`, the
 * frame holds a signed return address. */
void jts_walk_begin_call(jts_rig *rig, jts_trial *call, unsigned base, bool signs);

/* Fails unless a walk from `regs` finds the probe, its caller and the caller's caller. Returns the
 * location of the probe's return address. */
jts_addr jts_walk_require(jts_rig *rig, const jts_trial *call, const jts_regs *regs);

/* The same, from the body. */
jts_addr jts_walk_require_at_body(jts_rig *rig, const jts_trial *call);

#endif
