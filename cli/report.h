#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <jitscope/export.h>
#include <jitscope/report.h>

#define REPORT_DASH_O_ADVICE                                                                       \
    "without --format, -o is node's --other; to name an output, use --output=FILE"

typedef struct report_request {
    const char *input;
    const char *output;
    const char *after_other; /* the argument that follows a -o that was taken as node's */
    bool wants_help;
    bool is_export;
    jts_report_format format;
    jts_export_format export_format;
    jts_export_options export_options;
    jts_report_options options;
} report_request;

extern const char report_usage[];

/* False after printing what is wrong. */
bool report_parse_arguments(int argc, char **argv, report_request *request);

#endif
