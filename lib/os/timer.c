#include "os/timer.h"

#include "base/error.h"
#include "base/map.h"
#include "base/util.h"
#include "os/system.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TIMER_SECOND_NS = 1000000000,
    TIMER_LEAST_DELAY_NS = 40000, /* so that the thread gets to run between signals */
    TIMER_RETRY_NS = 50000000,    /* if a signal goes astray, and so sets no timer */
    TIMER_SAMPLES_PER_PERIOD = 8  /* changing a perf event's period is a system call */
};

/* The kernel's three clocks for a thread. The first two advance by whole scheduler ticks. */
typedef enum thread_clock_kind { TICKED_TOTAL = 4, TICKED_USER, EXACT_TOTAL } thread_clock_kind;

static clockid_t thread_clock(uint32_t thread, thread_clock_kind kind)
{
    return (clockid_t)(~thread << 3 | kind);
}

static uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * TIMER_SECOND_NS + (uint64_t)time.tv_nsec;
}

static struct timespec ns_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / TIMER_SECOND_NS), (long)(ns % TIMER_SECOND_NS)};
}

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

uint64_t jts_os_thread_cpu_ns(uint32_t thread)
{
    return read_clock_ns(thread_clock(thread, EXACT_TOTAL));
}

static jts_thread_times read_thread_times(const jts_timer *timer)
{
    const uint32_t thread = timer->thread;
    jts_thread_times times = {.exact_ns = jts_os_thread_cpu_ns(thread), .fired = timer->fired};
    times.ticked_ns = read_clock_ns(thread_clock(thread, TICKED_TOTAL));
    times.ticked_user_ns = read_clock_ns(thread_clock(thread, TICKED_USER));
    return times;
}

static uint64_t scheduler_tick_ns(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return timespec_ns(tick);
}

static clockid_t timer_clock(const jts_timer *timer)
{
    if (timer->kind == JTS_TIMER_WALL)
        return CLOCK_MONOTONIC;
    return thread_clock(timer->thread, timer->kind == JTS_TIMER_CPU ? EXACT_TOTAL : TICKED_TOTAL);
}

static uint64_t timer_random_below(jts_timer *timer, uint64_t bound)
{
    timer->random = jts_hash_int(timer->random + UINT64_C(0x9e3779b97f4a7c15));
    return timer->random % bound;
}

/* It fires in user code only, so its signal never meets a thread on its way to sleep. */
static int open_task_clock(uint32_t thread, uint64_t period_ns)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = period_ns,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    return (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

jts_timer_kind jts_timer_choose_cpu(uint64_t interval_ns)
{
    /* From a few ticks up, the scheduler's timer is fine enough, and costs fewer signals. */
    const int event = interval_ns < 4 * scheduler_tick_ns() ? open_task_clock(0, interval_ns) : -1;
    if (event < 0)
        return JTS_TIMER_CPU;
    close(event);
    return JTS_TIMER_CPU_PRECISE;
}

static bool leaves_the_host_half_its_descriptors(int descriptor)
{
    struct rlimit limit;
    return !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)descriptor < limit.rlim_cur / 2;
}

static bool open_precise_event(jts_timer *timer, int signal)
{
    const struct f_owner_ex owner = {F_OWNER_TID, (pid_t)timer->thread};
    /* The first period is a random part of one, or a short-lived thread would never be sampled. */
    const uint64_t least = JTS_MAX(timer->period_ns / 10, TIMER_LEAST_DELAY_NS);
    const int event = open_task_clock(timer->thread, JTS_MAX(timer->phase_ns, least));
    if (event < 0)
        return false;
    if (!leaves_the_host_half_its_descriptors(event) || fcntl(event, F_SETOWN_EX, &owner) ||
        fcntl(event, F_SETSIG, signal) || fcntl(event, F_SETFL, O_ASYNC)) {
        close(event);
        return false;
    }
    atomic_store(&timer->event, event);
    return true;
}

static jts_status open_posix_timer(jts_timer *timer, int signal)
{
    struct sigevent notice = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal, .sigev_value.sival_ptr = timer};
    notice._sigev_un._tid = (pid_t)timer->thread;
    if (!timer_create(timer_clock(timer), &notice, &timer->posix))
        return JTS_OK;
    const jts_status status = JTS_FAIL_SYSTEM("cannot create a timer for thread %u", timer->thread);
    jts_timer_abandon(timer);
    return status;
}

jts_status jts_timer_open(jts_timer *timer, jts_timer_kind kind, uint32_t thread,
                          uint64_t interval_ns, int signal)
{
    timer->kind = kind;
    if (kind == JTS_TIMER_NONE)
        return JTS_OK;
    timer->thread = thread;
    timer->period_ns = kind == JTS_TIMER_CPU    ? JTS_MAX(interval_ns, scheduler_tick_ns())
                       : kind == JTS_TIMER_WALL ? interval_ns
                                                : JTS_MAX(interval_ns, TIMER_LEAST_DELAY_NS);
    timer->random = jts_os_now_ns();
    timer->fired = 0;
    /* Waiting for the scheduler's next tick is a random delay already. */
    const bool each_tick = kind == JTS_TIMER_CPU && interval_ns <= scheduler_tick_ns();
    timer->delay_ns = timer->phase_ns = each_tick ? 0 : timer_random_below(timer, timer->period_ns);
    /* It keeps the period, so that a signal counts several times and the threads' shares hold. */
    if (kind == JTS_TIMER_CPU_PRECISE && !open_precise_event(timer, signal))
        timer->kind = JTS_TIMER_CPU;

    timer->counted_ns = timer->kernel_ns = read_clock_ns(timer_clock(timer));
    timer->times = read_thread_times(timer);
    return open_posix_timer(timer, signal);
}

static bool set_posix_timer(const jts_timer *timer, uint64_t delay_ns, uint64_t repeat_ns)
{
    const struct itimerspec setting = {ns_timespec(repeat_ns), ns_timespec(delay_ns)};
    return !timer_settime(timer->posix, 0, &setting, NULL);
}

bool jts_timer_start(const jts_timer *timer)
{
    if (timer->kind == JTS_TIMER_CPU_PRECISE) {
        const uint64_t every_tick = scheduler_tick_ns() / 2;
        return set_posix_timer(timer, every_tick, every_tick) &&
               !ioctl(timer->event, PERF_EVENT_IOC_ENABLE, 0);
    }
    return timer->kind == JTS_TIMER_NONE ||
           set_posix_timer(timer, JTS_MAX(timer->delay_ns, TIMER_LEAST_DELAY_NS), TIMER_RETRY_NS);
}

void jts_timer_close(jts_timer *timer)
{
    if (timer->kind != JTS_TIMER_NONE)
        timer_delete(timer->posix);
    /* A forked child may hold the event open for a moment longer. */
    if (timer->kind == JTS_TIMER_CPU_PRECISE && !ioctl(timer->event, PERF_EVENT_IOC_DISABLE, 0))
        close(timer->event);
    timer->kind = JTS_TIMER_NONE;
}

void jts_timer_abandon(jts_timer *timer)
{
    uint64_t id; /* only a perf event has one, and the host may have reused the descriptor */
    if (timer->kind == JTS_TIMER_CPU_PRECISE && !ioctl(timer->event, PERF_EVENT_IOC_ID, &id))
        close(timer->event);
    timer->kind = JTS_TIMER_NONE;
}

static unsigned count_periods_until(jts_timer *timer, uint64_t ns)
{
    const uint64_t count = ns > timer->counted_ns ? (ns - timer->counted_ns) / timer->period_ns : 0;
    timer->counted_ns += count * timer->period_ns;
    return (unsigned)count;
}

/* Each period has one sample, at a random moment of it. Counts those that the clock has passed. */
static unsigned count_due_samples(jts_timer *timer)
{
    const uint64_t now = read_clock_ns(timer_clock(timer));
    unsigned count = count_periods_until(timer, now);
    if (count)
        timer->phase_ns = timer_random_below(timer, timer->period_ns);
    if (timer->counted_ns + timer->phase_ns <= now) {
        count++;
        timer->counted_ns += timer->period_ns;
        timer->phase_ns = timer_random_below(timer, timer->period_ns);
    }
    timer->delay_ns = timer->counted_ns + timer->phase_ns - now;
    return count;
}

/* A scheduler tick that found the thread in the kernel is signalled as it comes back out, so the
 * kernel's time goes to the code that asked for it. On a busy machine ticks miss a thread, so one
 * stands for at least the CPU time since the last that perf did not sample. */
static unsigned count_kernel_samples(jts_timer *timer)
{
    const jts_thread_times before = timer->times;
    timer->times = read_thread_times(timer);
    const uint64_t ticked = timer->times.ticked_ns - before.ticked_ns;
    const uint64_t user = timer->times.ticked_user_ns - before.ticked_user_ns;
    const uint64_t exact = timer->times.exact_ns - before.exact_ns;
    const uint64_t sampled = (timer->times.fired - before.fired) * timer->period_ns;
    if (user < ticked)
        timer->kernel_ns += JTS_MAX(ticked - user, exact > sampled ? exact - sampled : 0);
    return count_periods_until(timer, timer->kernel_ns);
}

unsigned jts_timer_count(jts_timer *timer, const jts_signal *signal)
{
    if (timer->kind != JTS_TIMER_CPU_PRECISE)
        return timer->kind == JTS_TIMER_NONE ? 0 : count_due_samples(timer);
    return signal->timer ? count_kernel_samples(timer) : 1;
}

void jts_timer_continue(jts_timer *timer, const jts_signal *signal)
{
    if (timer->kind != JTS_TIMER_CPU_PRECISE) {
        (void)jts_timer_start(timer);
    } else if (!signal->timer && timer->fired++ % TIMER_SAMPLES_PER_PERIOD == 0) {
        uint64_t period =
            timer->period_ns / 4 * 3 + timer_random_below(timer, timer->period_ns / 2);
        ioctl(timer->event, PERF_EVENT_IOC_PERIOD, &period);
    }
}
