/* The layout of jitscope-PID.trace, which docs/tracing.md describes. */
#ifndef JTS_TRACE_FORMAT_H
#define JTS_TRACE_FORMAT_H

#include <jitscope/base.h>

#define JTS_TRACE_MAGIC "JTSTRACE"
#define JTS_TRACE_CHUNK_MAGIC 0x4b4e4843U /* "CHNK" */

enum {
    JTS_TRACE_VERSION = 1,
    JTS_TRACE_BLOCK_BYTES = 4096, /* the header and each chunk fill a whole number of these */
    JTS_TRACE_MAX_CHUNK_BYTES = 64 << 20,
    JTS_TRACE_MAX_TEXT_BYTES = 65535
};

typedef struct jts_trace_header {
    char magic[8];
    uint32_t version;
    uint32_t process;
    uint64_t start_ns;    /* monotonic, when the clock read 0 */
    uint64_t ns_per_tick; /* the bits of a double */
    uint64_t end_ticks;   /* 0 until the process finishes the trace */
    uint64_t lost;        /* events for which the file had no room */
} jts_trace_header;

typedef struct jts_trace_chunk {
    uint32_t magic;
    uint32_t size; /* with this header */
    uint32_t stream;
    uint32_t sequence; /* within the stream, from 0 */
} jts_trace_chunk;

_Static_assert(sizeof(jts_trace_header) == 48 && sizeof(jts_trace_chunk) == 16, "file layout");

/* A record starts with a ULEB128 number. Its low two bits are an event's kind, and the rest the
 * ticks since the stream's last event; or they are 0, and the number is one of the others. */
typedef enum jts_trace_record {
    JTS_TRACE_END = 0,
    JTS_TRACE_ENTRY = 1,
    JTS_TRACE_RETURN = 2,
    JTS_TRACE_UNWIND = 3,
    JTS_TRACE_THREAD = 4,
    JTS_TRACE_FUNCTION = 8,
    JTS_TRACE_COUNTER = 12
} jts_trace_record;

enum { JTS_TRACE_KIND_BITS = 2 };

/* Small steps of either sign become small numbers. */
static inline uint32_t jts_zigzag(uint32_t step)
{
    return step << 1 ^ (0 - (step >> 31));
}

static inline uint32_t jts_unzigzag(uint32_t number)
{
    return number >> 1 ^ (0 - (number & 1));
}

#endif
