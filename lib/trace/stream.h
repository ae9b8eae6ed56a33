/* The trace file, and the streams of records that threads write into mapped chunks of it. No
 * buffer stands between, so a process that is killed has lost nothing. All but opening, finishing
 * and closing is signal-safe. */
#ifndef JTS_TRACE_STREAM_H
#define JTS_TRACE_STREAM_H

#include "base/map.h"
#include "base/writer.h"
#include "trace/format.h"

#include <jitscope/code.h>

#include <stdatomic.h>

typedef struct jts_trace_file {
    char *path;
    int fd;
    uint64_t identity;
    jts_trace_header *header; /* NULL unless it is open */
    uint64_t start_ticks;
    _Atomic uint64_t size;
    atomic_int error; /* the first errno; nothing is mapped after it */
    atomic_uint stream_count;
    _Atomic(struct jts_trace_stream *) streams;
} jts_trace_file;

/* What a thread last learned about a call. It holds while no code has changed. */
typedef struct jts_call_memo {
    uintptr_t function;
    uintptr_t return_address; /* 0 in a trace */
    uint64_t generation;
    union {
        uint64_t *counter;
        uint32_t number;
    };
} jts_call_memo;

enum { JTS_CALL_MEMO_BITS = 12, JTS_TRACE_KEPT_CHUNKS = 64 };

typedef struct jts_trace_stream {
    jts_call_memo memos[1 << JTS_CALL_MEMO_BITS];
    jts_writer chunk;
    uint64_t last_ticks;
    uint32_t last_function;

    jts_trace_file *file;
    uint32_t number;
    uint32_t chunk_count;
    uint32_t function_count;
    jts_map functions; /* from code id to number */
    jts_map counters;  /* from the numbers of callee and caller */
    bool chunk_has_counters;
    atomic_bool
        remapping; /* the child of a fork cannot tell which mappings are then the stream's */
    unsigned kept_count;
    jts_writer kept[JTS_TRACE_KEPT_CHUNKS]; /* full, but with counters that still count */

    /* A thread's storage is reused only once it has ended, and then so is its stream. */
    const void *thread_storage;
    uint32_t thread;
    struct jts_trace_stream *next;
} jts_trace_stream;

jts_status jts_trace_file_open(jts_trace_file *file, const char *directory);
/* Marks the trace whole, and returns the first error that it met. Threads may go on writing. */
jts_status jts_trace_file_finish(jts_trace_file *file);
void jts_trace_file_close(jts_trace_file *file);
void jts_trace_file_count_loss(jts_trace_file *file);

/* The calling thread's stream. It and the next two give NULL or 0 if there is no room. */
jts_trace_stream *jts_trace_stream_find(jts_trace_file *file, const void *thread_storage,
                                        uint32_t thread);

/* Starts the stream's tables afresh if they hold mostly code that has gone. */
void jts_trace_stream_prune(jts_trace_stream *stream, size_t live_functions);

/* The stream's number for a function, which it describes on first use. Numbers start at 1. */
uint32_t jts_trace_stream_function(jts_trace_stream *stream, uint64_t id, const jts_code *code);

uint64_t *jts_trace_stream_counter(jts_trace_stream *stream, uint32_t callee, uint32_t caller);

/* Makes room for `size` bytes in the chunk. False if it cannot. */
bool jts_trace_stream_reserve(jts_trace_stream *stream, size_t size);

/* A record's first byte is stored last, so that one cut short by a kill reads as the chunk's end.
 */
static inline void jts_trace_commit(uint8_t *record, uint64_t first_byte)
{
    atomic_signal_fence(memory_order_release);
    *record = (uint8_t)first_byte;
}

#endif
