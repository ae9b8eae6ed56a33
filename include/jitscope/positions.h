/* Source positions that a JIT records while it assembles, before it knows the code's address. A JIT
 * that has a finished table needs only jts_code.lines. */
#ifndef JITSCOPE_POSITIONS_H
#define JITSCOPE_POSITIONS_H

#include <jitscope/code.h>

/* What an offset into a source text counts. The text itself is UTF-8. */
typedef enum jts_source_unit {
    JTS_SOURCE_BYTES,
    JTS_SOURCE_CODE_POINTS,
    JTS_SOURCE_UTF16 /* as JavaScript and Java do */
} jts_source_unit;

typedef struct jts_source jts_source;

/* Keeps the file's name and where its lines start, but not the text. LF, CRLF and CR each end a
 * line. The source lasts until it is removed or the runtime is destroyed. */
JTS_API jts_status jts_source_add(jts_runtime *runtime, const char *file, const char *text,
                                  size_t size, jts_source_unit unit, jts_source **source);

/* Code and unfinished recordings that use it are not affected. NULL is allowed. */
JTS_API void jts_source_remove(jts_source *source);

/* The line of the character at `offset`, from 1; 0 if that is past the end. Signal-safe. */
JTS_API uint32_t jts_source_line(const jts_source *source, uint32_t offset);

/* One thread at a time may use a recording. A call that fails to add to it leaves it as it was. */
typedef struct jts_recording jts_recording;

/* Positions are offsets into `source`, or lines if that is NULL. */
JTS_API jts_status jts_recording_start(jts_runtime *runtime, jts_source *source,
                                       jts_recording **recording);

/* Code from `offset` on comes from `position`. Offsets may come in any order, and of two at one
 * offset the later holds. */
JTS_API jts_status jts_recording_add(jts_recording *recording, uint32_t offset, uint32_t position);

typedef struct jts_inlined_call {
    const char *name;
    jts_source *source;     /* NULL: its positions are lines */
    const char *file;       /* default: the source's */
    uint32_t position;      /* of its definition */
    uint32_t call_position; /* in the function around it */
    jts_token token;        /* default: that of the function around it */
} jts_inlined_call;

/* The code between these two is an inlined function's, and so are the positions added meanwhile.
 * They nest. */
JTS_API jts_status jts_recording_enter(jts_recording *recording, uint32_t offset,
                                       const jts_inlined_call *call);
JTS_API jts_status jts_recording_leave(jts_recording *recording, uint32_t offset);

/* As jts_code_added, with the recording's lines and inlined ranges, and the source's file if `code`
 * names none. It frees the recording, even if it fails. */
JTS_API jts_status jts_recording_end(jts_recording *recording, const jts_code *code);

/* Frees the recording, as jts_runtime_destroy does with any that are left. NULL is allowed. */
JTS_API void jts_recording_abandon(jts_recording *recording);

#endif
