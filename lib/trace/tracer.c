/* JITSCOPE=count and JITSCOPE=trace: the hooks that record calls. */
#include "arch/host.h"
#include "base/error.h"
#include "code/registry.h"
#include "hook/hooks.h"
#include "os/system.h"
#include "runtime/runtime.h"
#include "trace/stream.h"

#include <jitscope/listener.h>

#include <errno.h>
#include <stdlib.h>

/* A trace holds the counts too. */
typedef enum tracer_mode { TRACER_OFF, TRACER_COUNTING, TRACER_TRACING } tracer_mode;

enum { TRACE_EVENT_MAX_BYTES = 16 };

typedef struct jts_tracer {
    /* Changes with the code, and no two tracers ever share a value: one comparison tells a thread
     * that its stream is this tracer's, and another that a memo still holds. */
    _Atomic uint64_t generation;
    atomic_size_t live_functions;
    jts_runtime *runtime;
    pthread_mutex_t lock;
    tracer_mode mode;
    jts_trace_file file;
} jts_tracer;

static _Thread_local struct {
    uint64_t generation;
    jts_trace_stream *stream;
    uint32_t id;
} tracing_thread;

static void renew_generation(jts_tracer *tracer)
{
    static _Atomic uint64_t last;
    atomic_store_explicit(&tracer->generation, atomic_fetch_add(&last, 1) + 1,
                          memory_order_release);
}

static void forget_calls(const jts_code_event *event, void *user)
{
    jts_tracer *tracer = user;
    if (event->type == JTS_EVENT_ADDED)
        tracer->live_functions++;
    else if (event->type == JTS_EVENT_REMOVED)
        tracer->live_functions--;
    renew_generation(tracer);
}

static inline jts_call_memo *call_memo(jts_trace_stream *stream, uintptr_t function,
                                       uintptr_t return_address)
{
    const uint32_t hash = (uint32_t)(function + return_address * 8) * 0x9e3779b1U;
    return &stream->memos[hash >> (32 - JTS_CALL_MEMO_BITS)];
}

static inline const jts_call_memo *recall_call(const jts_tracer *tracer, uintptr_t function,
                                               uintptr_t return_address)
{
    const uint64_t generation = atomic_load_explicit(&tracer->generation, memory_order_acquire);
    if (JTS_UNLIKELY(tracing_thread.generation != generation))
        return NULL;
    const jts_call_memo *memo = call_memo(tracing_thread.stream, function, return_address);
    const bool holds = memo->function == function && memo->return_address == return_address &&
                       memo->generation == generation;
    return JTS_LIKELY(holds) ? memo : NULL;
}

/* False if there is no room to describe it. Code that is not registered is number 0. */
static bool number_function(const jts_tracer *tracer, jts_addr address, uint32_t *number)
{
    jts_registry *registry = tracer->runtime->registry;
    const unsigned ticket = jts_registry_enter(registry);
    jts_code_view view;
    const bool known = jts_registry_find(registry, address, &view);
    *number = 0;
    if (known) {
        jts_code code;
        jts_registry_describe(&view, &code);
        *number = jts_trace_stream_function(tracing_thread.stream, view.info.id, &code);
    }
    jts_registry_leave(registry, ticket);
    return !known || *number;
}

static const jts_call_memo *make_call_memo(jts_tracer *tracer, uintptr_t function,
                                           uintptr_t return_address)
{
    jts_call_memo memo = {
        .function = function, .return_address = return_address, .generation = tracer->generation};
    if (tracing_thread.generation != memo.generation) {
        tracing_thread.id = tracing_thread.id ? tracing_thread.id : jts_os_thread_id();
        tracing_thread.stream =
            jts_trace_stream_find(&tracer->file, &tracing_thread, tracing_thread.id);
        tracing_thread.generation = tracing_thread.stream ? memo.generation : 0;
    }
    jts_trace_stream *stream = tracing_thread.stream;
    if (!stream)
        return NULL;
    jts_trace_stream_prune(stream, tracer->live_functions);
    if (!number_function(tracer, function, &memo.number))
        return NULL;
    if (return_address) {
        const jts_addr in_call = (return_address & ~tracer->runtime->arch->mode_bits) - 1;
        uint32_t caller;
        if (!number_function(tracer, in_call, &caller))
            return NULL;
        memo.counter = jts_trace_stream_counter(stream, memo.number, caller);
        if (!memo.counter)
            return NULL;
    }
    jts_call_memo *place = call_memo(stream, function, return_address);
    *place = memo;
    return place;
}

static __attribute__((noinline)) void count_unknown_call(jts_tracer *tracer, uintptr_t function,
                                                         uintptr_t return_address)
{
    const int saved_errno = errno;
    const jts_call_memo *memo = make_call_memo(tracer, function, return_address);
    if (memo)
        ++*memo->counter;
    else
        jts_trace_file_count_loss(&tracer->file);
    errno = saved_errno;
}

static inline void count_call(jts_tracer *tracer, uintptr_t function, uintptr_t return_address)
{
    /* A return address of 0 would pass for a trace's memo. */
    return_address |= !return_address;
    const jts_call_memo *memo = recall_call(tracer, function, return_address);
    if (JTS_LIKELY(memo))
        ++*memo->counter;
    else
        count_unknown_call(tracer, function, return_address);
}

static void count_call_32(uintptr_t function, uintptr_t location, void *tracer)
{
    count_call(tracer, function, (uintptr_t)jts_word_load(location, 4));
}

static void count_call_64(uintptr_t function, uintptr_t location, void *tracer)
{
    count_call(tracer, function, (uintptr_t)jts_word_load(location, 8));
}

static inline uint64_t advance_stream(jts_trace_stream *stream, uint64_t now, jts_trace_record kind)
{
    /* Another core's counter may be a little behind. */
    const uint64_t ticks = now > stream->last_ticks ? now - stream->last_ticks : 0;
    stream->last_ticks += ticks;
    return ticks << JTS_TRACE_KIND_BITS | kind;
}

static __attribute__((noinline)) void trace_any_event(jts_tracer *tracer, uintptr_t function,
                                                      uint64_t now, jts_trace_record kind)
{
    const int saved_errno = errno;
    const jts_call_memo *memo = recall_call(tracer, function, 0);
    memo = memo ? memo : make_call_memo(tracer, function, 0);
    jts_trace_stream *stream = tracing_thread.stream;
    if (memo && jts_trace_stream_reserve(stream, TRACE_EVENT_MAX_BYTES)) {
        const uint64_t head = advance_stream(stream, now, kind);
        uint8_t *record = jts_put_space(&stream->chunk, 1);
        jts_put_uleb(&stream->chunk, head >> 7);
        jts_put_uleb(&stream->chunk, jts_zigzag(memo->number - stream->last_function));
        jts_trace_commit(record, head | 0x80);
        stream->last_function = memo->number;
    } else {
        jts_trace_file_count_loss(&tracer->file);
    }
    errno = saved_errno;
}

/* Writes the usual event, of three bytes, in line. */
static inline void trace_event(jts_tracer *tracer, uintptr_t function, jts_trace_record kind)
{
    const uint64_t now = jts_host_counter();
    const jts_call_memo *memo = recall_call(tracer, function, 0);
    if (JTS_LIKELY(memo)) {
        jts_trace_stream *stream = tracing_thread.stream;
        const uint32_t number = memo->number;
        const uint32_t step = jts_zigzag(number - stream->last_function);
        const uint64_t ticks = now - stream->last_ticks;
        if (JTS_LIKELY(step < 1 << 7 && ticks < 1 << (14 - JTS_TRACE_KIND_BITS) &&
                       TRACE_EVENT_MAX_BYTES < stream->chunk.capacity - stream->chunk.size)) {
            uint8_t *record = stream->chunk.bytes + stream->chunk.size;
            const uint64_t head = ticks << JTS_TRACE_KIND_BITS | kind;
            stream->chunk.size += 3;
            stream->last_ticks = now;
            stream->last_function = number;
            record[1] = (uint8_t)(head >> 7);
            record[2] = (uint8_t)step;
            jts_trace_commit(record, head | 0x80);
            return;
        }
    }
    trace_any_event(tracer, function, now, kind);
}

static void trace_entry(uintptr_t function, uintptr_t location, void *tracer)
{
    (void)location;
    trace_event(tracer, function, JTS_TRACE_ENTRY);
}

static void trace_exit(uintptr_t function, jts_exit_kind kind, void *tracer)
{
    trace_event(tracer, function, kind == JTS_EXIT_RETURNED ? JTS_TRACE_RETURN : JTS_TRACE_UNWIND);
}

static jts_status open_tracer(jts_tracer *tracer)
{
    tracer->live_functions = 0;
    JTS_TRY(jts_listener_add(tracer->runtime, forget_calls, tracer, true));
    const jts_status status = jts_trace_file_open(&tracer->file, tracer->runtime->directory);
    if (status != JTS_OK)
        (void)jts_listener_remove(tracer->runtime, forget_calls, tracer);
    return status;
}

static jts_status observe_calls(jts_tracer *tracer, tracer_mode mode)
{
    jts_runtime *runtime = tracer->runtime;
    const jts_entry_hook count =
        runtime->arch->info.word_bytes == 4 ? count_call_32 : count_call_64;
    if (mode <= tracer->mode)
        return JTS_OK;
    if (!tracer->file.header && tracer->mode == TRACER_OFF)
        JTS_TRY(open_tracer(tracer));
    JTS_TRY(mode == TRACER_TRACING ? jts_hooks_observe(runtime, trace_entry, trace_exit, tracer)
                                   : jts_hooks_observe(runtime, count, NULL, tracer));
    tracer->mode = mode;
    return JTS_OK;
}

static void lock_tracer(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->tracer->lock);
}

static void unlock_tracer(jts_runtime *runtime, bool in_child)
{
    (void)in_child;
    pthread_mutex_unlock(&runtime->tracer->lock);
}

static jts_status start_tracer(jts_runtime *runtime, tracer_mode mode)
{
    lock_tracer(runtime);
    const jts_status status = observe_calls(runtime->tracer, mode);
    unlock_tracer(runtime, false);
    return status;
}

static jts_status start_counting(jts_runtime *runtime)
{
    return start_tracer(runtime, TRACER_COUNTING);
}

static jts_status start_tracing(jts_runtime *runtime)
{
    return start_tracer(runtime, TRACER_TRACING);
}

static jts_status create_tracer(jts_runtime *runtime)
{
    runtime->tracer = malloc(sizeof *runtime->tracer);
    if (!runtime->tracer)
        return JTS_FAIL_MEMORY();
    *runtime->tracer = (jts_tracer){.runtime = runtime, .lock = PTHREAD_MUTEX_INITIALIZER};
    renew_generation(runtime->tracer);
    return JTS_OK;
}

static jts_status finish_tracer(jts_runtime *runtime)
{
    jts_tracer *tracer = runtime->tracer;
    if (tracer->file.header)
        return jts_trace_file_finish(&tracer->file);
    if (tracer->mode != TRACER_OFF)
        return JTS_FAIL(JTS_ERR_SYSTEM, "this forked process could not create its trace in %s",
                        runtime->directory);
    return JTS_OK;
}

static void destroy_tracer(jts_runtime *runtime)
{
    jts_tracer *tracer = runtime->tracer;
    if (tracer->file.header || tracer->mode != TRACER_OFF)
        (void)jts_listener_remove(runtime, forget_calls, tracer);
    if (tracer->file.header)
        jts_trace_file_close(&tracer->file);
    free(tracer);
}

static void reopen_tracer(jts_runtime *runtime)
{
    jts_tracer *tracer = runtime->tracer;
    tracing_thread.id = 0;
    renew_generation(tracer);
    if (tracer->file.header) {
        jts_trace_file_close(&tracer->file);
        (void)jts_trace_file_open(&tracer->file, runtime->directory);
    }
}

static const jts_feature tracer_features[] = {
    {"count", start_counting}, {"trace", start_tracing}, {0}};

const jts_module jts_tracer_module = {.create = create_tracer,
                                      .finish = finish_tracer,
                                      .destroy = destroy_tracer,
                                      .lock = lock_tracer,
                                      .unlock = unlock_tracer,
                                      .forked = reopen_tracer,
                                      .features = tracer_features};
