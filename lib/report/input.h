/* A window that slides over a file or standard input, plain or gzipped. */
#ifndef JTS_REPORT_INPUT_H
#define JTS_REPORT_INPUT_H

#include <jitscope/base.h>

/* This many zero bytes follow `end`, so a parser may load whole words without checking. */
enum { JTS_INPUT_PADDING = 64 };

typedef struct jts_input {
    const char *name; /* for messages */
    char *at;         /* the first unread byte; the reader advances it */
    char *end;
    bool ended;     /* nothing follows `end` */
    bool cut_short; /* the gzip stream stopped early */

    void (*progress)(uint64_t done, uint64_t total, void *user);
    void *user;

    struct gzFile_s *file;
    char *buffer;
    size_t capacity;
    uint64_t file_size; /* 0 for a pipe */
    uint64_t bytes_read;
} jts_input;

/* "-" is standard input. A folder or an empty file is an error. The path is not copied. */
jts_status jts_input_open(jts_input *in, const char *path);
void jts_input_close(jts_input *in);

/* The name without its folder, which is what an export may show to others. */
const char *jts_input_title(const jts_input *in);

static inline size_t jts_input_left(const jts_input *in)
{
    return (size_t)(in->end - in->at);
}

/* Reads on until jts_input_left is at least `size`, or the file has ended. The window may move. */
jts_status jts_input_need(jts_input *in, size_t size);

/* Call it before anything is consumed, to allow jts_input_rewind. A pipe is copied to a temporary
 * file. */
jts_status jts_input_keep(jts_input *in);
jts_status jts_input_rewind(jts_input *in);

#endif
