#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Small, because a dlopen'ed library has little static thread-local storage to draw on. */
enum { MESSAGE_BYTES = 384 };

static _Thread_local char error_text[MESSAGE_BYTES];
static _Thread_local const char *error_message;

const char *jts_error_message(void)
{
    return error_message ? error_message : "no error";
}

void jts_error_set(const char *literal)
{
    error_message = literal;
}

static void format_error(const char *cause, const char *format, va_list args)
{
    static const char gap[] = "...";
    char whole[4096];
    int length = vsnprintf(whole, sizeof whole, format, args);
    if (cause && length >= 0 && (size_t)length < sizeof whole)
        (void)snprintf(whole + length, sizeof whole - (size_t)length, ": %s", cause);

    /* The cause comes last, so a long path gives way in the middle. */
    const size_t size = strlen(whole) + 1;
    const size_t half = MESSAGE_BYTES / 2;
    memcpy(error_text, whole, size < MESSAGE_BYTES ? size : half);
    if (size >= MESSAGE_BYTES) {
        memcpy(error_text + half, whole + size - half, half);
        memcpy(error_text + half, gap, sizeof gap - 1);
    }
    error_message = error_text;
}

void jts_error_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_error(NULL, format, args);
    va_end(args);
}

void jts_error_format_errno(const char *format, ...)
{
    const int number = errno;
    va_list args;
    va_start(args, format);
    format_error(strerror(number), format, args);
    va_end(args);
    errno = number;
}
