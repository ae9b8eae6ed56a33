/* Reads a tick log (V8's or jitscope's) or a call trace, plain or gzipped. These calls are in the
 * jitscope-report library. They write only to the stream and the callbacks that they are given. */
#ifndef JITSCOPE_REPORT_H
#define JITSCOPE_REPORT_H

#include <jitscope/profile.h>

#include <stdio.h>

typedef enum jts_report_format {
    JTS_REPORT_TEXT,
    JTS_REPORT_SUMMARY,    /* the first line and [Summary] */
    JTS_REPORT_PREPROCESS, /* the JSON of node's --preprocess; logs only */
    JTS_REPORT_SYMBOLS,    /* the JSON that `symbols` below reads; logs only */
    JTS_REPORT_TRACE_JSON  /* Chrome's trace events; traces only */
} jts_report_format;

/* Which ticks to keep, by the state of the VM. */
typedef enum jts_report_states {
    JTS_STATES_ALL,
    JTS_STATES_GENERATED,
    JTS_STATES_GC,
    JTS_STATES_PARSER,
    JTS_STATES_BYTECODE_COMPILER,
    JTS_STATES_COMPILER,
    JTS_STATES_OTHER,
    JTS_STATES_EXTERNAL,
    JTS_STATES_NOT_IDLE
} jts_report_states;

/* Which ticks to keep, by the log's `current-time` markers. */
typedef enum jts_report_markers {
    JTS_MARKERS_IGNORE,
    JTS_MARKERS_FIRST_TO_LAST,
    JTS_MARKERS_PAIRS
} jts_report_markers;

/* Zeroed, these are the defaults of `node --prof-process`. */
typedef struct jts_report_options {
    jts_report_states states;
    const char *runtime_timer; /* keep this timer's ticks, unless `states` is set */
    jts_report_markers markers;
    bool has_range; /* keep from_ms to to_ms, both included; either may be infinite */
    double from_ms;
    double to_ms;
    double distortion_ns; /* what writing one tick or timer event cost the program */

    /* The ticks of hidden code go to its caller. */
    bool hide_ics;
    bool hide_builtins;
    bool hide_stubs;
    bool show_bytecode_handlers;

    bool ignore_unknown; /* leave unaccounted ticks out of the percentages' base */
    unsigned levels;     /* of the bottom-up tree; 0 means 6 */

    const char *symbols;     /* a file written as JTS_REPORT_SYMBOLS, used in place of binaries */
    const char *sysroot;     /* goes before the path of each binary and debug file */
    const char *target;      /* goes before each binary's base name, in place of its folder */
    const char *apk_library; /* stands for each library whose path ends in ".apk" */

    /* What jts_report_read leaves out: the list of samples, which only the cpuprofile export needs,
     * and the text of scripts, which only the page does. */
    bool without_samples;
    bool without_sources;

    /* A line on what was skipped, lost or left unnamed. It holds no control characters. */
    void (*note)(const char *text, void *user);
    /* Bytes of the file. For a pipe, `total` is 0 until the end. */
    void (*progress)(uint64_t done, uint64_t total, void *user);
    void *user;
} jts_report_options;

/* A `path` of "-" is standard input. Memory does not grow with the number of ticks. */
JTS_API jts_status jts_report_print(const char *path, jts_report_format format,
                                    const jts_report_options *options, FILE *out);

/* The same, to a file that is replaced whole or left as it was. "-" is standard output. */
JTS_API jts_status jts_report_write(const char *path, jts_report_format format,
                                    const jts_report_options *options, const char *output);

/* For the views of profile.h and the exports of export.h. The caller releases *profile. */
JTS_API jts_status jts_report_read(const char *path, const jts_report_options *options,
                                   jts_profile **profile);

#endif
