/* Names as a log spells them, and as a terminal may see them. */
#ifndef JTS_REPORT_TEXT_H
#define JTS_REPORT_TEXT_H

#include "base/writer.h"

#include <jitscope/report.h>

typedef struct jts_span {
    const char *at;
    const char *end;
} jts_span;

static inline size_t jts_span_size(jts_span span)
{
    return (size_t)(span.end - span.at);
}

static inline bool jts_span_starts(jts_span span, const char *prefix)
{
    return jts_span_size(span) >= strlen(prefix) && !memcmp(span.at, prefix, strlen(prefix));
}

static inline bool jts_span_is(jts_span span, const char *text)
{
    return jts_span_size(span) == strlen(text) && jts_span_starts(span, text);
}

static inline jts_span jts_span_of(const char *text)
{
    return (jts_span){text, text + strlen(text)};
}

typedef enum jts_spelling {
    JTS_SPELLING_RAW,
    JTS_SPELLING_ESCAPED, /* V8's \\, \n, \xhh and \uhhhh */
    JTS_SPELLING_BYTES,   /* the same, but \xhh is a byte of UTF-8, as in jitscope's logs */
    JTS_SPELLING_QUOTED   /* raw, in double quotes, with "" for a quote */
} jts_spelling;

/* Appends valid UTF-8 with no NUL in it. */
void jts_put_decoded(jts_writer *out, jts_span text, jts_spelling spelling);

/* Appends text with its control characters and stray bytes spelled as \n, \xhh or \uhhhh. */
void jts_put_printable(jts_writer *out, const char *text);

/* Like strcmp, in the order that JavaScript gives strings: by UTF-16 code unit. */
int jts_compare_utf16(const char *a, const char *b);

/* Appends "%5.1f%%", rounded as JavaScript does: ties go up. */
void jts_put_percent(jts_writer *out, double percent);

static inline const char *jts_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Passes one printable line to the caller's `note` callback. */
void jts_report_note(const jts_report_options *options, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Writes out what `text` holds, and empties it. */
jts_status jts_report_flush(jts_writer *text, FILE *out);

#endif
