/* Timers that signal one thread, at moments that no program can keep in step with. */
#ifndef JTS_OS_TIMER_H
#define JTS_OS_TIMER_H

#include "os/signals.h"

#include <stdatomic.h>
#include <time.h>

typedef enum jts_timer_kind {
    JTS_TIMER_NONE,
    JTS_TIMER_WALL,
    JTS_TIMER_CPU,        /* no faster than the scheduler's tick */
    JTS_TIMER_CPU_PRECISE /* a perf event for user time, and the scheduler's tick for the rest */
} jts_timer_kind;

typedef struct jts_thread_times {
    uint64_t exact_ns;
    uint64_t ticked_ns;
    uint64_t ticked_user_ns;
    unsigned fired;
} jts_thread_times;

typedef struct jts_timer {
    jts_timer_kind kind;
    uint32_t thread;
    timer_t posix;
    atomic_int event; /* keeps its value after a close, to recognise a late signal */
    uint64_t period_ns;
    uint64_t counted_ns;    /* how far on its clock the samples have been taken */
    uint64_t phase_ns;      /* from there to the next sample */
    uint64_t delay_ns;      /* from the last signal to the next */
    uint64_t kernel_ns;     /* a precise timer's clock for the samples that perf does not take */
    jts_thread_times times; /* at the last scheduler tick */
    uint64_t random;
    unsigned fired; /* signals from perf */
} jts_timer;

/* The better kind of CPU timer that the kernel allows for this interval. */
jts_timer_kind jts_timer_choose_cpu(uint64_t interval_ns);

/* Any thread may open, start and close a timer, but not while its signal is being handled. */
jts_status jts_timer_open(jts_timer *timer, jts_timer_kind kind, uint32_t thread,
                          uint64_t interval_ns, int signal);
bool jts_timer_start(const jts_timer *timer); /* false, with errno set, if it cannot */
void jts_timer_close(jts_timer *timer);

/* In a forked child, where the timer is still the parent's. */
void jts_timer_abandon(jts_timer *timer);

static inline bool jts_timer_sent(jts_timer *timer, const jts_signal *signal)
{
    return signal->timer == timer ||
           (signal->descriptor >= 0 &&
            signal->descriptor == atomic_load_explicit(&timer->event, memory_order_relaxed));
}

/* For the handler: how many samples the signal stands for, which may be 0; and, once they are
 * taken, setting the timer again. */
unsigned jts_timer_count(jts_timer *timer, const jts_signal *signal);
void jts_timer_continue(jts_timer *timer, const jts_signal *signal);

/* The CPU time of one of this process's threads, or 0 if it has gone. */
uint64_t jts_os_thread_cpu_ns(uint32_t thread);

#endif
