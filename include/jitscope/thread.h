/* The threads that the sampler watches, and what each is doing. */
#ifndef JITSCOPE_THREAD_H
#define JITSCOPE_THREAD_H

#include <jitscope/base.h>

typedef struct jts_thread jts_thread;

/* Has the calling thread sampled whenever the runtime samples, until it detaches or exits. The
 * thread that created the runtime is attached already; attaching again gives the same handle.
 * `thread` may be NULL. */
JTS_API jts_status jts_thread_attach(jts_runtime *runtime, jts_thread **thread);
JTS_API void jts_thread_detach(jts_runtime *runtime);

typedef enum jts_vm_state {
    JTS_STATE_GENERATED,
    JTS_STATE_GC,
    JTS_STATE_COMPILER,
    JTS_STATE_EXTERNAL,
    JTS_STATE_IDLE,
    JTS_STATE_OTHER
} jts_vm_state;

/* Returns the state that it replaces. From that thread only. Signal-safe. */
JTS_API jts_vm_state jts_thread_set_state(jts_thread *thread, jts_vm_state state);

#endif
