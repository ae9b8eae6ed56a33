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

/* Every call that takes a jts_thread is for that thread alone, and is signal-safe. */

/* Returns the state that it replaces. A thread starts in JTS_STATE_GENERATED. */
JTS_API jts_vm_state jts_thread_set_state(jts_thread *thread, jts_vm_state state);

/* Ticks in JTS_STATE_EXTERNAL go to `callback`, an address registered as a JTS_CODE_CALLBACK,
 * GETTER or SETTER, unless it is 0. Returns the callback that it replaces. */
JTS_API jts_addr jts_thread_set_callback(jts_thread *thread, jts_addr callback);

typedef struct jts_interpreter_frame {
    jts_addr pc;       /* inside bytecode that is registered as code */
    jts_addr position; /* from jts_thread_position; frames may share one */
} jts_interpreter_frame;

/* Writes up to `limit` of the thread's interpreter frames, innermost first, and returns how many.
 * It runs in the signal handler, between any two instructions of the thread. */
typedef size_t (*jts_interpreter)(jts_interpreter_frame *frames, size_t limit, void *user);

/* In samples, interpreter frames replace the interpreter's own frame. NULL clears it. */
JTS_API void jts_thread_set_interpreter(jts_thread *thread, jts_interpreter interpreter,
                                        void *user);

/* Where the caller stands among the machine's frames. `local` is the address of one of its
 * variables, which natively is the answer too. */
JTS_API jts_addr jts_thread_position(const jts_thread *thread, const void *local);

#endif
