/* Runs the report on a log that a test spells out. */
#ifndef TEST_REPORT_READING_H
#define TEST_REPORT_READING_H

#include "support.h"

#include <jitscope/report.h>

#include <string.h>

typedef struct reading {
    jts_status status;
    const char *out;
    const char *notes; /* one to a line */
} reading;

/* Writes the text to a file, always the same one, and returns its path. */
const char *log_file(const char *text);

reading read_path(const char *path, jts_report_format format, jts_report_options options);

/* The text report, which must succeed. The arguments after the log initialise the options. */
#define report_of(text, ...) report_with(text, (jts_report_options){__VA_ARGS__})
reading report_with(const char *text, jts_report_options options);

/* The ticks of the first row with this name in a section; 0 if there is none. */
unsigned ticks_in(reading report, const char *section, const char *name);

#endif
