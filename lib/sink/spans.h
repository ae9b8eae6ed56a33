/* Cuts code into spans that each have one line and one chain of inlined functions. */
#ifndef JTS_SINK_SPANS_H
#define JTS_SINK_SPANS_H

#include <jitscope/code.h>

typedef struct jts_spans {
    /* The present span. */
    size_t start;
    size_t end;
    uint32_t line;
    size_t depth;
    const jts_inlined *chain[JTS_INLINED_MAX_DEPTH]; /* outermost first */

    const jts_code *code;
    uint32_t own_line;
    size_t limit;
    size_t next_line;
    size_t next_inlined;
} jts_spans;

/* Over all of the code, or over one of its inlined ranges, which the chains then leave out. */
void jts_spans_begin(jts_spans *spans, const jts_code *code, const jts_inlined *within);
bool jts_spans_next(jts_spans *spans);

static inline const jts_inlined *jts_spans_innermost(const jts_spans *spans)
{
    return spans->depth ? spans->chain[spans->depth - 1] : NULL;
}

static inline bool jts_code_has_places(const jts_code *code)
{
    return code->line_count || code->inlined_count || (code->file && code->line);
}

#endif
