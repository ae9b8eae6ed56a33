/* The sampler. It runs while JITSCOPE=prof is on or a named profile is open. */
#ifndef JITSCOPE_SAMPLER_H
#define JITSCOPE_SAMPLER_H

#include <jitscope/stack.h>
#include <jitscope/thread.h>

/* A stack keeps this many of its innermost frames, and counts as truncated if it has more. */
enum { JTS_SAMPLE_MAX_FRAMES = 256 };

typedef enum jts_clock {
    JTS_CLOCK_CPU,          /* each thread's CPU time; a sleeping thread is left alone */
    JTS_CLOCK_WALL,         /* elapsed time; a sleeping thread is sampled, and may see EINTR */
    JTS_CLOCK_INSTRUCTIONS, /* a simulator's count, for a profile that repeats exactly */
    JTS_CLOCK_NONE          /* no timer: the only ticks are those of jts_thread_add_tick */
} jts_clock;

typedef struct jts_sampler_options {
    jts_clock clock;
    /* Between samples, in microseconds or instructions. Default: the runtime's interval_us. */
    unsigned interval;
} jts_sampler_options;

/* Takes effect at once if the sampler is running. After an error the options are as they were. */
JTS_API jts_status jts_sampler_configure(jts_runtime *runtime, const jts_sampler_options *options);

/* Adds the calling thread's stack as a tick, if the sampler is running. Signal-safe. */
JTS_API void jts_thread_add_tick(jts_thread *thread);

/* Waits until the log has every tick so far, but for no more than a second. It is for a crash
 * handler, and before `exec` or `_exit`. If a write to the log has ever failed this does too, and
 * errno says why. Signal-safe. */
JTS_API jts_status jts_sampler_flush(jts_runtime *runtime);

typedef struct jts_sample {
    size_t count; /* of the frames written */
    jts_vm_state state;
    jts_addr callback;  /* the external callback that is running, or 0 */
    jts_walk_stop stop; /* see jts_walk_is_truncated */
} jts_sample;

/* For the embedder's own sampler; ours need not run. Writes at most `limit` frames of the calling
 * thread's stack at `regs`, innermost first and with interpreter frames. A caller's address lies
 * inside its call instruction. Under an exit frame the sample begins at the generated code, without
 * the C function that it called. NULL `regs` stand for the caller's. Signal-safe. */
JTS_API jts_sample jts_thread_sample(jts_thread *thread, const jts_regs *regs, jts_addr *frames,
                                     size_t limit);

#endif
