/* Reads a call trace in one pass, and pairs each entry with its exit. Memory grows with functions,
 * threads and the depth of their stacks, and not with calls. */
#ifndef JTS_REPORT_TRACE_READER_H
#define JTS_REPORT_TRACE_READER_H

#include "profile/profile.h"
#include "report/input.h"
#include "trace/format.h"

#include <jitscope/report.h>

typedef struct jts_traced_call {
    uint64_t start; /* in ticks */
    uint64_t in_callees;
    uint32_t symbol;
    uint32_t function; /* the reader's */
    uint32_t node;     /* the visitor's */
    bool outermost;    /* no other call of this symbol is open on its thread */
} jts_traced_call;

typedef struct jts_trace_reader jts_trace_reader;

/* Symbol 0 stands for code that was not registered, such as C. `count` may be NULL. */
typedef struct jts_trace_visitor {
    /* `caller` has symbol and node 0 at the bottom of a stack. */
    jts_status (*enter)(jts_trace_reader *reader, jts_traced_call *call,
                        const jts_traced_call *caller);
    jts_status (*leave)(jts_trace_reader *reader, const jts_traced_call *call, uint64_t end,
                        bool returned);
    jts_status (*count)(jts_trace_reader *reader, uint32_t callee, uint32_t caller, uint64_t calls);
} jts_trace_visitor;

struct jts_trace_reader {
    jts_input *in;
    const jts_report_options *options;
    jts_profile *profile; /* holds the symbols */
    void *user;

    jts_trace_header header;
    double ns_per_tick;
    uint32_t thread; /* of the event being visited */
    uint64_t thread_count;
    uint64_t last_ticks;
    uint64_t entries;
    uint64_t counted;
};

/* The caller sets the first four members. What was lost or skipped goes to the options' `note`. */
jts_status jts_trace_read(jts_trace_reader *reader, const jts_trace_visitor *visitor);

/* The error for a file of counts where times are needed, or else JTS_OK. */
jts_status jts_trace_require_times(const jts_trace_reader *reader);

static inline uint64_t jts_trace_ns(const jts_trace_reader *reader, uint64_t ticks)
{
    const double ns = (double)ticks * reader->ns_per_tick + 0.5;
    return ns < 0x1p63 ? (uint64_t)ns : INT64_MAX;
}

#endif
