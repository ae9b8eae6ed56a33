/* What the sampler needs from the walker. */
#ifndef JTS_STACK_STACKS_H
#define JTS_STACK_STACKS_H

#include <jitscope/stack.h>

/* Learns the calling thread's stack bounds. */
jts_status jts_stacks_prepare_thread(jts_runtime *runtime);

/* Catches up with dlopen and dlclose, so that walks can unwind the libraries loaded now. Cheap when
 * nothing has changed. */
jts_status jts_stacks_prepare_native(jts_runtime *runtime);

typedef struct jts_stack_capture {
    jts_addr *pcs; /* innermost first; all but the first are return addresses */
    jts_addr *sps; /* each frame's stack pointer; may be NULL */
    size_t limit;
    /* Results. */
    size_t count;
    size_t native_count; /* frames inside the innermost generated one; `count` if there is none */
    jts_addr c_function; /* recorded by an exit frame around those, or 0 */
    bool c_function_walked; /* pcs[native_count - 1] lies in c_function itself */
    jts_walk_stop stop;
} jts_stack_capture;

/* A whole walk in one call. NULL `regs` start it at the caller. Signal-safe. */
void jts_stacks_capture(jts_runtime *runtime, const jts_regs *regs, jts_stack_capture *capture);

#endif
