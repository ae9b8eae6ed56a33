/* What the sampler's files share. Locks are taken in this order: control, delivery, the registry's,
 * the queue's. */
#ifndef JTS_SAMPLE_STATE_H
#define JTS_SAMPLE_STATE_H

#include "base/array.h"
#include "base/writer.h"
#include "os/timer.h"
#include "os/worker.h"
#include "runtime/runtime.h"
#include "sample/ring.h"

typedef struct jts_sampler jts_sampler;

/* Room to take one sample, kept off the stack because a handler may have little. */
enum { JTS_WALK_MOST_FRAMES = JTS_SAMPLE_MAX_FRAMES + 8 }; /* with some of our own */
typedef struct jts_sample_space {
    jts_addr pcs[JTS_WALK_MOST_FRAMES];
    jts_addr sps[JTS_WALK_MOST_FRAMES];
    jts_interpreter_frame interpreted[JTS_SAMPLE_MAX_FRAMES + 1];
    jts_addr frames[1 + JTS_SAMPLE_MAX_FRAMES]; /* with a spare one in front */
} jts_sample_space;

/* Only its own thread frees it, so a handler never meets a freed one. It may outlive the runtime.
 */
struct jts_thread {
    jts_sampler *sampler;
    jts_thread *_Atomic next_here; /* the same thread in another runtime */
    jts_thread *next;              /* in the sampler; changed under control and delivery */
    uint32_t id;
    int signal;

    _Atomic jts_vm_state state;
    _Atomic uintptr_t callback;
    _Atomic jts_interpreter interpreter;
    void *_Atomic interpreter_user;

    /* The thread uses its ring and timer only while `activity` is odd and `sampled` is set. */
    atomic_bool sampled;
    atomic_uint activity;
    atomic_uint deferred; /* samples that fell due while it was adding a tick */
    jts_ring ring;
    jts_timer timer;
    uint64_t cpu_counted_ns;

    atomic_bool sample_space_taken;
    jts_sample_space tick_space;
    jts_sample_space sample_space;
};

typedef struct jts_subscription {
    struct jts_subscription *next; /* changed under control and delivery */
    jts_sampler *sampler;
    const jts_subscriber *subscriber;
    void *user;
    uint64_t from_ns; /* the span of its ticks */
    uint64_t until_ns;
    jts_stream_totals totals;
    atomic_uint lost_events;
} jts_subscription;

/* Copies of code events. The JIT fills one buffer while the other is delivered. */
typedef struct jts_event_queue {
    pthread_mutex_t lock;
    jts_writer queued;
    _Atomic uint64_t count; /* ever queued */
    jts_writer taken;
    size_t next; /* in `taken` */
    uint64_t delivered;
} jts_event_queue;

typedef JTS_ARRAY(jts_library) jts_library_list;

struct jts_sampler {
    jts_runtime *runtime;
    atomic_uint references; /* the runtime's, and one for each thread */
    atomic_bool closed;     /* the runtime has gone */

    pthread_mutex_t control;
    jts_thread *threads;
    jts_subscription *subscriptions;
    jts_sampler_options options; /* changed under delivery too */
    jts_timer_kind timer_kind;
    bool sampling;
    jts_worker worker;

    pthread_mutex_t delivery;
    JTS_ARRAY(struct jts_pending_tick) pending;
    jts_library_list libraries;
    uint64_t libraries_version;
    jts_event_queue events;
};

/* Where a sample starts. */
typedef struct jts_sample_origin {
    const jts_regs *regs; /* NULL: the native frame at `sp`, or failing that `pc` alone */
    jts_addr pc;
    jts_addr sp; /* 0 if there is no stack to walk */
} jts_sample_origin;

/* capture.c. Fills in all of the tick but its time and thread. Signal-safe. */
void jts_sample_tick(jts_thread *thread, const jts_sample_origin *origin, jts_tick *tick);

/* For a public call that has NULL for registers; `guest` is room for a simulator's. */
#define JTS_SAMPLE_CALLER(thread, guest)                                                           \
    jts_sample_caller(thread, guest, __builtin_return_address(0), __builtin_dwarf_cfa())
jts_sample_origin jts_sample_caller(const jts_thread *thread, jts_regs *guest, const void *pc,
                                    const void *sp);

/* tick.c */
bool jts_sampler_on_signal(const jts_signal *signal);
void jts_sampler_on_guest(const jts_regs *regs, unsigned count, void *sampler);
/* Returns once the tick that the thread may be taking is in its ring. */
void jts_thread_await_tick(jts_thread *thread);

/* threads.c */
extern _Thread_local jts_thread *_Atomic jts_threads_here;
jts_thread *jts_thread_here(const jts_sampler *sampler); /* signal-safe */
/* Frees the calling thread's part in runtimes that have gone, and one reference to `sampler`. */
void jts_sampler_release(jts_sampler *sampler);
/* In a forked child, where only the calling thread is left. */
void jts_threads_forked(jts_sampler *sampler);

/* sampler.c, under control. A thread is stopped, then drained, and then its ring is freed. */
jts_status jts_sampler_start(jts_sampler *sampler);
void jts_sampler_stop(jts_sampler *sampler);
jts_status jts_sampler_tend_worker(jts_sampler *sampler); /* starts or stops it, as is due */
jts_status jts_thread_start_sampling(jts_thread *thread);
void jts_thread_stop_sampling(jts_thread *thread);
void jts_thread_free_ring(jts_thread *thread);

/* queue.c. Under delivery, the second takes all that is queued and returns its `count`, and the
 * third delivers events until `count` of them have been. */
void jts_stream_queue_event(const jts_code_event *event, void *subscription);
uint64_t jts_event_queue_take(jts_event_queue *queue);
void jts_event_queue_deliver(jts_event_queue *queue, uint64_t count);

/* delivery.c */
void jts_stream_deliver(jts_sampler *sampler); /* under delivery */
void jts_stream_flush(jts_sampler *sampler);   /* takes it */
void jts_stream_free_buffers(jts_sampler *sampler);

/* libraries.c, under delivery. Tells the subscribers of each library that is new. */
jts_status jts_stream_refresh_libraries(jts_sampler *sampler);
void jts_library_list_free(jts_library_list *list);
/* In a forked child, a thread that is gone may hold the loader's lock for ever. The inherited lists
 * stand until this has found the lock free. */
void jts_stream_probe_loader(void);

#endif
