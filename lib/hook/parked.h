/* The return addresses of calls that are not on the running thread's side stack.
 *
 * A call that looks skipped may only be suspended, on a stack that the program left without saying
 * so. Closing it therefore parks its return address in a process-wide table, by position, until
 * the call returns or another is parked there. Such a call may also return on another thread while
 * it is still pending on the first. All of this is signal-safe. */
#ifndef JTS_HOOK_PARKED_H
#define JTS_HOOK_PARKED_H

#include "hook/side_stack.h"

/* The table is a radix tree like a page table, whose leaves mirror stack memory. Unwinders read it
 * with no lock, so it only grows. */
enum {
    JTS_PARKED_GRAIN_BITS = 2,
    JTS_PARKED_NODE_BITS = 13,
    JTS_PARKED_LEVELS = sizeof(void *) == 8 ? 4 : 3
};

extern _Atomic jts_addr jts_parked_root;

/* Pops the thread's top call, and keeps its return address. */
void jts_parked_add_top(jts_hook_thread *thread);

/* The word with the return address of a call at `position` that is parked or on another thread's
 * side stack, or NULL. */
_Atomic jts_addr *jts_parked_find(const jts_machine *machine, jts_addr position);

/* Ends that call, and returns its return address or 0. */
jts_addr jts_parked_take(const jts_machine *machine, jts_addr position);

/* Parks the calls of the threads that a fork left behind, and frees their side stacks. */
void jts_parked_forked(void);

#endif
