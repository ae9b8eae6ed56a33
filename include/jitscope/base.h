/* Types that every header shares, and the one way that calls report errors.
 *
 * Unless its comment says otherwise, any thread may make a call, but not from a signal handler or
 * a hook. "Signal-safe" calls take no lock, call no allocator and keep errno, so both may use them.
 * A zeroed options struct, or NULL in its place, is the safe choice. Strings and tables that a call
 * is given are copied.
 */
#ifndef JITSCOPE_BASE_H
#define JITSCOPE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JTS_VERSION "0.1.0"

#ifdef __cplusplus
#define JTS_API extern "C" __attribute__((visibility("default")))
#else
#define JTS_API __attribute__((visibility("default")))
#endif

/* An address on the machine that runs the code, which may be narrower than the host. */
typedef uint64_t jts_addr;

typedef struct jts_runtime jts_runtime;
typedef struct jts_machine jts_machine;

typedef enum jts_status {
    JTS_OK,
    JTS_ERR_ARGUMENT,      /* missing, out of range or inconsistent */
    JTS_ERR_EMPTY_RANGE,   /* code of no bytes */
    JTS_ERR_WRAPPED_RANGE, /* code that runs past the end of the address space */
    JTS_ERR_NOT_FOUND,     /* no such code, profile or listener */
    JTS_ERR_BUSY,          /* already set or running */
    JTS_ERR_IN_HOOK,       /* not allowed from inside a hook or a listener */
    JTS_ERR_TOO_SMALL,     /* the caller's buffer is too small */
    JTS_ERR_LIMIT,         /* past a stated limit */
    JTS_ERR_UNSUPPORTED,   /* this machine or this build cannot do it */
    JTS_ERR_FORMAT,        /* a file is not what it should be */
    JTS_ERR_GUEST,         /* simulated code faulted or ran out of budget */
    JTS_ERR_MEMORY,
    JTS_ERR_SYSTEM /* a system call failed */
} jts_status;

/* The cause of this thread's latest failed call, as one line for a person. Valid until the
 * thread's next failure. Signal-safe. */
JTS_API const char *jts_error_message(void);

#endif
