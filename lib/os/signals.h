/* A signal that is shared with the host, and the stack that it is handled on. */
#ifndef JTS_OS_SIGNALS_H
#define JTS_OS_SIGNALS_H

#include <jitscope/base.h>

/* qemu enters an x86 handler with a misaligned stack. */
#if __has_attribute(force_align_arg_pointer)
#define JTS_CALLED_BY_HANDLERS __attribute__((force_align_arg_pointer))
#else
#define JTS_CALLED_BY_HANDLERS
#endif

typedef struct jts_signal {
    int number;
    const void *context;
    size_t stack_room; /* left for the handler */
    /* Who sent it. At most one of these is set. */
    const void *timer; /* the value of a POSIX timer */
    int descriptor;    /* or -1 */
    bool request;      /* a program, while the host has no handler to hear it */
} jts_signal;

/* Runs with the host's signals blocked. If it returns false, the host's handler runs. */
typedef bool (*jts_signal_handler)(const jts_signal *signal);

/* Counted, and process-wide: every caller passes the same handler. */
jts_status jts_signal_acquire(int number, jts_signal_handler handler);
void jts_signal_release(int number);
void jts_signal_forked(void);

/* Gives the calling thread an alternate stack, unless it has one. */
jts_status jts_signal_stack_install(void);
void jts_signal_stack_remove(bool thread_exits);

#endif
