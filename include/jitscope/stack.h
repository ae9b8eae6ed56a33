/* The stack walker and the return-address resolver. */
#ifndef JITSCOPE_STACK_H
#define JITSCOPE_STACK_H

#include <jitscope/code.h>

typedef enum jts_frame_kind {
    JTS_FRAME_KIND_GENERATED,
    JTS_FRAME_KIND_ENTRY, /* the C function that called generated code */
    JTS_FRAME_KIND_EXIT,  /* the C function that generated code called */
    JTS_FRAME_KIND_NATIVE
} jts_frame_kind;

typedef struct jts_stack_frame {
    jts_frame_kind kind;
    jts_addr pc; /* where it runs or will resume, without a Thumb bit or a signature */
    jts_addr sp;
    jts_code_info code; /* zero unless the frame is generated */
    /* The word that holds this frame's return address, after the resolver: a moving collector
     * writes the caller's new address here. 0 while the address is in a register. */
    uintptr_t return_addr_location;
    jts_addr c_function; /* what an exit frame recorded, or 0 */
} jts_stack_frame;

typedef enum jts_walk_stop {
    JTS_WALK_RUNNING,
    JTS_WALK_COMPLETE,
    JTS_WALK_OUT_OF_BOUNDS, /* a read outside the thread's stack */
    JTS_WALK_NO_PROGRESS,   /* a caller's frame was not above its callee's */
    JTS_WALK_UNKNOWN_CODE,  /* nothing describes the frame */
    JTS_WALK_TOO_DEEP       /* the caller's limit was reached */
} jts_walk_stop;

/* Lives on the caller's stack and needs no clean-up. */
typedef struct jts_walker {
    uint64_t opaque[96];
} jts_walker;

/* Each walks the calling thread's stack, innermost frame first. All are signal-safe. */
JTS_API void jts_walk_from_here(jts_walker *walker, jts_runtime *runtime);
JTS_API void jts_walk_from_regs(jts_walker *walker, jts_runtime *runtime, const jts_regs *regs);
JTS_API void jts_walk_from_exit_frame(jts_walker *walker, jts_runtime *runtime);
JTS_API bool jts_walk_next(jts_walker *walker, jts_stack_frame *frame);
JTS_API jts_walk_stop jts_walk_stopped(const jts_walker *walker);

/* Maps a stack location to wherever a profiler keeps the return address that was there, or to
 * itself. It must be signal-safe. */
typedef uintptr_t (*jts_resolver)(uintptr_t return_addr_location, void *user);

/* A second resolver is JTS_ERR_BUSY. NULL clears it and always succeeds. */
JTS_API jts_status jts_set_resolver(jts_runtime *runtime, jts_resolver resolver, void *user);

#endif
