/* The stack walker, the return-address resolver, exit frames and unwind data. */
#ifndef JITSCOPE_STACK_H
#define JITSCOPE_STACK_H

#include <jitscope/code.h>

typedef enum jts_frame_kind {
    JTS_FRAME_KIND_GENERATED,
    JTS_FRAME_KIND_ENTRY, /* the C function that called generated code */
    JTS_FRAME_KIND_EXIT,  /* the C function that generated code called, even if it calls back */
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
    JTS_WALK_OUT_OF_BOUNDS, /* a read outside the stack */
    JTS_WALK_NO_PROGRESS,   /* a caller's frame was not above its callee's */
    JTS_WALK_UNKNOWN_CODE,  /* nothing describes the frame */
    JTS_WALK_TOO_DEEP,      /* the caller's limit was reached */
    /* On ARM, where libc starts threads with no unwind data: the frame is C that has none, and no
     * generated frame lies beyond it. */
    JTS_WALK_ONLY_C_LEFT
} jts_walk_stop;

/* Whether a profile counts a stack that ended so as truncated. Signal-safe. */
JTS_API bool jts_walk_is_truncated(jts_walk_stop stop);

/* Lives on the caller's stack and needs no clean-up. */
typedef struct jts_walker {
    uint64_t opaque[128];
} jts_walker;

/* Each walks the calling thread's stack, or a simulator's guest's, innermost frame first. The first
 * starts at its caller, and the third at the C function that generated code last called through an
 * exit frame. A walk is good while the frame that it started at lives. All are signal-safe. */
JTS_API void jts_walk_from_here(jts_walker *walker, jts_runtime *runtime);
JTS_API void jts_walk_from_regs(jts_walker *walker, jts_runtime *runtime, const jts_regs *regs);
JTS_API void jts_walk_from_exit_frame(jts_walker *walker, jts_runtime *runtime);
JTS_API bool jts_walk_next(jts_walker *walker, jts_stack_frame *frame);
JTS_API jts_walk_stop jts_walk_stopped(const jts_walker *walker);

/* Learns the calling thread's stack bounds and the libraries loaded now. Creating a runtime and
 * attaching a thread do this, and the sampler keeps up with libraries by itself; call it after a
 * dlopen whose frames your own walks must cross. Cheap when nothing has changed. */
JTS_API jts_status jts_walk_prepare(jts_runtime *runtime);

/* Tells the bounds of the fibre stack that the calling thread is switching to; NULL when it goes
 * back to its own. A stack with unknown bounds is walked too, but read through system calls.
 * Signal-safe. */
JTS_API void jts_set_fibre_stack(jts_runtime *runtime, const void *low, size_t size);

/* Maps a stack location to wherever a profiler keeps the return address that was there, or to
 * itself. An address that is in a register is offered as the location of a copy. An exception asks
 * it about each generated frame that it leaves. It must be signal-safe. */
typedef uintptr_t (*jts_resolver)(uintptr_t return_addr_location, void *user);

/* A second resolver is JTS_ERR_BUSY. NULL clears it and always succeeds. */
JTS_API jts_status jts_set_resolver(jts_runtime *runtime, jts_resolver resolver, void *user);

/* A call from generated code to C, in the platform's convention. */
typedef struct jts_exit_call {
    /* As the machine's code would call it. With 0, each call passes it in a register: r11 on x64,
     * eax on x86, x16 on AArch64 and ip on ARM. */
    jts_addr function;
    unsigned stack_words; /* of arguments passed on the stack; at most JTS_EXIT_MAX_STACK_WORDS */
} jts_exit_call;

enum { JTS_EXIT_MAX_STACK_WORDS = 16, JTS_EXIT_FRAME_MAX_BYTES = 192 };

/* Writes to `buffer` a wrapper that builds an exit frame around the call, and registers it at
 * `address`. Generated code calls `address` exactly as it would the C function; on ARM the wrapper
 * is A32 code. It runs at any address, and is moved and removed like other code. */
JTS_API jts_status jts_emit_exit_frame(jts_runtime *runtime, const jts_exit_call *call,
                                       void *buffer, size_t capacity, jts_addr address,
                                       size_t *size);

enum { JTS_EH_FRAME_HDR_BYTES = 20 };

/* Writes the .eh_frame section of code that has a description: a CIE, an FDE and the terminator.
 * With `address` 0 it holds absolute addresses and may be put anywhere. Otherwise it is for loading
 * at `address`, within 2 GiB of the code, and its last JTS_EH_FRAME_HDR_BYTES are an .eh_frame_hdr,
 * as perf's jitdump wants. *size is set even with JTS_ERR_TOO_SMALL. A listener may call it. */
JTS_API jts_status jts_eh_frame_write(jts_runtime *runtime, const jts_code *code, jts_addr address,
                                      void *buffer, size_t capacity, size_t *size);

#endif
