/* The one event stream: code events and ticks in their true order. The log and the live profiler
 * both subscribe to it. */
#ifndef JTS_SAMPLE_STREAM_H
#define JTS_SAMPLE_STREAM_H

#include <jitscope/listener.h>
#include <jitscope/sampler.h>

typedef struct jts_tick {
    uint64_t time_ns; /* of jts_os_now_ns */
    uint32_t thread;
    jts_vm_state state;
    jts_walk_stop stop; /* see jts_walk_is_truncated */
    jts_addr callback;  /* if not 0, the external callback, which stands in for frames[0] */
    /* Innermost first. frames[0] is the pc, and each later one lies inside its call instruction.
     * Interpreter frames are addresses in registered bytecode. */
    const jts_addr *frames;
    size_t depth; /* at least 1 */
    size_t entry; /* if not 0, frames[entry] is the C function that an exit frame recorded */
} jts_tick;

typedef struct jts_library {
    const char *path;
    jts_addr start; /* where file offset 0 would be mapped, as V8 logs it */
    jts_addr end;
} jts_library;

/* Running totals since the subscription began. */
typedef struct jts_stream_totals {
    uint64_t lost_ticks;         /* a ring was full */
    uint64_t lost_events;        /* memory ran out */
    uint64_t cpu_ns;             /* that the sampled threads used, for the rate really reached */
    jts_sampler_options options; /* in force during the batch, with the interval filled in */
} jts_stream_totals;

/* Called one at a time, on the background thread or on one that drains the stream. None may
 * call into the stream or change the registry. Code comes without its frame and entry site, and
 * has its lines and inlined ranges only when it is added. */
typedef struct jts_subscriber {
    void (*code)(const jts_code_event *event, uint64_t time_ns, void *user);
    void (*library)(const jts_library *library, void *user);
    void (*tick)(const jts_tick *tick, void *user);
    void (*drained)(const jts_stream_totals *totals, void *user); /* after each batch */
} jts_subscriber;

/* Sampling starts with the first subscriber and stops with the last. A new one hears first of the
 * libraries and code that exist; one that leaves hears first of all that is queued. */
jts_status jts_stream_subscribe(jts_runtime *runtime, const jts_subscriber *subscriber, void *user);
void jts_stream_unsubscribe(jts_runtime *runtime, const jts_subscriber *subscriber, void *user);

/* Has the background thread deliver what is queued, and waits for at most a second. Signal-safe. */
void jts_stream_await(jts_runtime *runtime);

/* Delivers all that is queued. Then, if `action` is given, runs it while nothing is delivered. */
void jts_stream_drain(jts_runtime *runtime, void (*action)(void *user), void *user);

#endif
