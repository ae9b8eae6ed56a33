#ifndef JTS_BASE_ERROR_H
#define JTS_BASE_ERROR_H

#include <jitscope/base.h>

/* Each sets jts_error_message. The arguments may include the present message, to add context. */
void jts_error_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
void jts_error_format_errno(const char *format, ...) __attribute__((format(printf, 1, 2)));
void jts_error_set(const char *literal); /* signal-safe */

/* Macros, so that compilers and analysers see which status comes back. */
#define JTS_FAIL(status, ...) (jts_error_format(__VA_ARGS__), (jts_status)(status))
#define JTS_FAIL_SIGNAL_SAFE(status, literal) (jts_error_set(literal), (jts_status)(status))
#define JTS_FAIL_MEMORY() JTS_FAIL_SIGNAL_SAFE(JTS_ERR_MEMORY, "out of memory")
/* Appends ": " and the text of errno. */
#define JTS_FAIL_SYSTEM(...) (jts_error_format_errno(__VA_ARGS__), (jts_status)JTS_ERR_SYSTEM)

/* Returns from the calling function if `call` fails. */
#define JTS_TRY(call)                                                                              \
    do {                                                                                           \
        const jts_status jts_tried = (call);                                                       \
        if (jts_tried != JTS_OK)                                                                   \
            return jts_tried;                                                                      \
    } while (0)

#endif
