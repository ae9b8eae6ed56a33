/* Runs checks in child processes, so that a crash or a loop fails one check alone.
 *
 * A child goes from check to check while they pass. A failure ends it; a second child repeats that
 * check step by step to find the instruction, and a third goes on from the next check. */
#include "base/error.h"
#include "check/checks.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    ISOLATE_TICK_NS = 50 * 1000 * 1000,
    /* Ticks of CPU time between two stops. The adapter gets longer, since it runs a compiler. */
    ISOLATE_GUEST_TICKS = 4,
    ISOLATE_HOST_TICKS = 100,
    ISOLATE_CHECK_SECONDS = 60, /* by the clock, for one that blocks */
    ISOLATE_SIGNAL_STACK_BYTES = 256 << 10,
    /* ThreadSanitizer delivers this one at once, even in a loop that it has not instrumented. */
    ISOLATE_TICK_SIGNAL = SIGSYS
};

/* Shared with the child. */
typedef struct isolate_board {
    size_t current;
    bool reported; /* the current check's failure is written */
    bool located;  /* and repeating it would tell no more */
    jts_check_result results[];
} isolate_board;

typedef struct isolate_job {
    const jts_port *port;
    const jts_check_options *options;
    const jts_check *const *checks;
    isolate_board *board;
} isolate_job;

static isolate_board *isolate_child_board;
static volatile sig_atomic_t isolate_ticks, isolate_in_guest;

void jts_rig_watch_guest(bool running)
{
    isolate_ticks = 0;
    isolate_in_guest = running;
}

void jts_rig_fail(jts_rig *rig, unsigned suspect, const char *format, ...)
{
    char *detail = rig->result->detail;
    const size_t capacity = sizeof rig->result->detail - 1;
    memset(detail, 0, capacity + 1);
    va_list args;
    va_start(args, format);
    vsnprintf(detail, capacity, format, args);
    va_end(args);
    rig->result->verdict = JTS_CHECK_FAILED;
    isolate_child_board->reported = true;
    isolate_child_board->located |= rig->stepping || !rig->runtime || !jts_rig_can_step(rig);

    jts_writer out = jts_writer_over(detail, capacity);
    out.size = strlen(detail);
    jts_rig_blame(rig, suspect, &out);
    if (rig->situation[0])
        jts_put_format(&out, "\n%s", rig->situation);
    _exit(EXIT_FAILURE);
}

void jts_rig_require(jts_rig *rig, jts_status status, const char *doing)
{
    if (status == JTS_OK)
        return;
    isolate_child_board->located = true;
    jts_rig_fail(rig, JTS_BLAME_NONE, "%s failed: %s", doing, jts_error_message());
}

static __attribute__((noreturn)) void isolate_fail_at(jts_rig *rig, const char *what, jts_addr pc)
{
    if (!pc)
        jts_rig_fail(rig, JTS_BLAME_LATEST, "a call or jump through a null pointer");
    char place[192] = "";
    jts_writer out = jts_writer_over(place, sizeof place - 1);
    jts_rig_describe(rig, pc, &out);
    const jts_trace *trace = &rig->trace;
    const bool stepped =
        trace->count && trace->steps[(trace->count - 1) % JTS_TRACE_STEPS].pc == pc;
    jts_rig_fail(rig, stepped ? JTS_BLAME_NONE : JTS_BLAME_LATEST, "%s\nat %s", what, place);
}

static __attribute__((noreturn)) void isolate_fail_loop(jts_rig *rig, jts_addr pc)
{
    isolate_child_board->located = true;
    isolate_fail_at(rig, "a loop that does not end", pc);
}

void jts_rig_fail_guest(jts_rig *rig)
{
    const jts_fault *fault = rig->simulator->fault(rig->machine);
    char what[64];
    switch (fault->kind) {
    case JTS_FAULT_BUDGET:
        isolate_fail_loop(rig, fault->regs.pc);
    case JTS_FAULT_MEMORY:
        snprintf(what, sizeof what, "a crash: bad access to %#llx", JTS_HEX(fault->address));
        isolate_fail_at(rig, what, fault->regs.pc);
    case JTS_FAULT_INSTRUCTION:
        isolate_fail_at(rig, "a crash: bad instruction", fault->regs.pc);
    default:
        jts_rig_fail(rig, JTS_BLAME_LATEST, "%s", jts_error_message());
    }
}

/* qemu enters a handler with a misaligned stack on x86. */
#if __has_attribute(force_align_arg_pointer)
__attribute__((force_align_arg_pointer))
#endif
static void
isolate_on_signal(int number, siginfo_t *info, void *context)
{
    jts_rig *rig = jts_current_rig;
    const bool in_port = isolate_in_guest && !rig->simulator;
    jts_regs regs;
    jts_regs_from_context(context, &regs);
    if (number == SIGTRAP && in_port && rig->stepping && info->si_code != SI_KERNEL) {
        const int error_number = errno;
        jts_rig_take_step(&regs, rig);
        errno = error_number;
        return;
    }
    if (number == ISOLATE_TICK_SIGNAL) {
        if (++isolate_ticks <=
            (in_port && !rig->stepping ? ISOLATE_GUEST_TICKS : ISOLATE_HOST_TICKS))
            return;
        if (in_port)
            isolate_fail_loop(rig, regs.pc);
        isolate_child_board->located = true;
        jts_rig_fail(rig, JTS_BLAME_NONE, "a loop that does not end, in the adapter");
    }
    char what[96];
    snprintf(what, sizeof what, "a crash: %s (address %#llx)", strsignal(number),
             JTS_HEX(jts_address(info->si_addr)));
    if (in_port)
        isolate_fail_at(rig, what, regs.pc);
    jts_rig_fail(rig, JTS_BLAME_NONE, "%s, outside generated code", what);
}

static jts_status isolate_catch_faults(void)
{
    static const int caught[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, ISOLATE_TICK_SIGNAL};
    static char memory[ISOLATE_SIGNAL_STACK_BYTES];
    const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    if (sigaltstack(&stack, NULL))
        return JTS_FAIL_SYSTEM("sigaltstack");
    struct sigaction action = {.sa_sigaction = isolate_on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigaddset(&action.sa_mask, ISOLATE_TICK_SIGNAL);
    for (size_t i = 0; i < JTS_COUNT(caught); i++)
        sigaction(caught[i], &action, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGABRT, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});

    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = ISOLATE_TICK_SIGNAL};
    const struct itimerspec period = {.it_interval.tv_nsec = ISOLATE_TICK_NS,
                                      .it_value.tv_nsec = ISOLATE_TICK_NS};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) ||
        timer_settime(timer, 0, &period, NULL))
        return JTS_FAIL_SYSTEM("starting a timer");
    return JTS_OK;
}

static void isolate_run_check(jts_rig *rig, const jts_check *check)
{
    const uint64_t seed = rig->result->seed * UINT64_C(0x9e3779b97f4a7c15) >> 16;
    memcpy(rig->random, &seed, sizeof rig->random);
    rig->state = rig->clobbers = (jts_state){0};
    rig->watch = check->watch;
    rig->uses_shadow_space = rig->fills_zeros = false;
    rig->situation[0] = '\0';
    rig->returns = rig->unwinds = 0;
    jts_rig_set_hooks(rig, 0);
    jts_rig_step_with(rig, NULL);

    const char *reason = check->run(rig);
    rig->result->verdict = reason ? JTS_CHECK_NOT_CHECKED : JTS_CHECK_PASSED;
    snprintf(rig->result->detail, sizeof rig->result->detail, "%s", reason ? reason : "");
}

static __attribute__((noreturn)) void isolate_child(const isolate_job *job, size_t end,
                                                    bool tracing)
{
    static jts_rig rig;
    isolate_board *board = isolate_child_board = job->board;
    /* The report may be on stdout. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    rig.port = job->port;
    rig.simulator = job->options->simulator;
    rig.result = &board->results[board->current];
    rig.tracing = tracing;
    jts_current_rig = &rig;
    jts_rig_require(&rig, isolate_catch_faults(), "isolating the check");
    jts_rig_open(&rig);
    for (; board->current < end; board->current++) {
        alarm(ISOLATE_CHECK_SECONDS);
        rig.result = &board->results[board->current];
        if (rig.result->verdict != JTS_CHECK_NOT_CHECKED)
            isolate_run_check(&rig, job->checks[board->current]);
    }
    _exit(EXIT_SUCCESS);
}

static int isolate_wait(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

bool jts_rig_survives(jts_rig *rig, void (*attempt)(jts_rig *rig))
{
    const pid_t child = fork();
    if (!child) {
        signal(SIGBUS, SIG_DFL);
        signal(SIGSEGV, SIG_DFL);
        attempt(rig);
        _exit(EXIT_SUCCESS);
    }
    return child > 0 && isolate_wait(child) == 0;
}

/* Runs checks from `first` until one fails. That one, or `end`, is left in board->current. */
static jts_status isolate_fork(const isolate_job *job, size_t first, size_t end, bool tracing)
{
    isolate_board *board = job->board;
    board->current = first;
    board->reported = board->located = false;
    fflush(NULL);
    const pid_t child = fork();
    if (child < 0)
        return JTS_FAIL_SYSTEM("cannot fork a process for the checks");
    if (!child)
        isolate_child(job, end, tracing);
    const int status = isolate_wait(child);
    if (board->current >= end || board->reported)
        return JTS_OK;

    jts_check_result *result = &board->results[board->current];
    result->verdict = JTS_CHECK_FAILED;
    board->located = true;
    if (!WIFSIGNALED(status))
        snprintf(result->detail, sizeof result->detail, "the port exited with status %d",
                 WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        snprintf(result->detail, sizeof result->detail, "no result after %d s",
                 ISOLATE_CHECK_SECONDS);
    else
        snprintf(result->detail, sizeof result->detail, "a crash: %s", strsignal(WTERMSIG(status)));
    return JTS_OK;
}

static jts_status isolate_locate(const isolate_job *job, size_t failed)
{
    jts_check_result *result = &job->board->results[failed];
    const jts_check_result first = *result;
    JTS_TRY(isolate_fork(job, failed, failed + 1, true));
    if (!job->board->reported)
        *result = first;
    return JTS_OK;
}

static jts_status isolate_all(const isolate_job *job, size_t *count)
{
    for (size_t next = 0; next < *count; next++) {
        if (job->board->results[next].verdict == JTS_CHECK_NOT_CHECKED)
            continue;
        JTS_TRY(isolate_fork(job, next, *count, false));
        next = job->board->current;
        if (next < *count && job->options->stop_at_failure)
            *count = next + 1;
        else if (next < *count && !job->board->located)
            JTS_TRY(isolate_locate(job, next));
    }
    return JTS_OK;
}

jts_status jts_checks_isolate(const jts_port *port, const jts_check_options *options,
                              const jts_check *const *checks, jts_check_result *results,
                              size_t *count)
{
    const size_t result_bytes = *count * sizeof *results;
    const size_t size = sizeof(isolate_board) + result_bytes;
    isolate_board *board =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return JTS_FAIL_SYSTEM("cannot map memory for the results");
    memcpy(board->results, results, result_bytes);
    const jts_status status = isolate_all(&(isolate_job){port, options, checks, board}, count);
    memcpy(results, board->results, result_bytes);
    munmap(board, size);
    return status;
}
