/* Runs checks, and turns a failure, a crash or a loop into a result before it exits. */
#include "check/child.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_SIGNAL_STACK_BYTES = 256 << 10 };

static jts_board *child_board;
static volatile sig_atomic_t child_in_guest;

void jts_rig_watch_guest(const jts_rig *rig, bool running)
{
    child_in_guest = running;
    child_board->in_port = running && !rig->simulator && !rig->stepping;
    child_board->progress++;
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
    child_board->reported = true;
    child_board->located |= rig->stepping || !rig->runtime || !rig->can_step;

    jts_writer out = jts_writer_over(detail, capacity);
    out.size = strlen(detail);
    jts_rig_blame(rig, suspect, &out);
    if (rig->situation[0])
        jts_put_format(&out, "\n%s", rig->situation);
    if (rig->advice)
        jts_put_format(&out, "\n%s", rig->advice);
    _exit(EXIT_FAILURE);
}

void jts_rig_require(jts_rig *rig, jts_status status, const char *doing)
{
    if (status == JTS_OK)
        return;
    child_board->located = true;
    jts_rig_fail(rig, JTS_BLAME_NONE, "%s failed: %s", doing, jts_error_message());
}

static __attribute__((noreturn)) void child_fail_at(jts_rig *rig, const char *what, jts_addr pc)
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

static __attribute__((noreturn)) void child_fail_loop(jts_rig *rig, jts_addr pc)
{
    child_board->located = true;
    child_fail_at(rig, "a loop that does not end", pc);
}

void jts_rig_fail_guest(jts_rig *rig)
{
    const jts_fault *fault = rig->simulator->fault(rig->machine);
    char what[64];
    switch (fault->kind) {
    case JTS_FAULT_BUDGET:
        child_fail_loop(rig, fault->regs.pc);
    case JTS_FAULT_MEMORY:
        snprintf(what, sizeof what, "a crash: bad access to %#llx", JTS_HEX(fault->address));
        child_fail_at(rig, what, fault->regs.pc);
    case JTS_FAULT_INSTRUCTION:
        child_fail_at(rig, "a crash: bad instruction", fault->regs.pc);
    default:
        jts_rig_fail(rig, JTS_BLAME_LATEST, "%s", jts_error_message());
    }
}

static __attribute__((noinline)) void child_take_signal(jts_rig *rig, const siginfo_t *info,
                                                        const void *context)
{
    const int number = info->si_signo, error_number = errno;
    const bool in_port = child_in_guest && !rig->simulator;
    jts_regs regs;
    jts_regs_from_context(context, &regs);
    if (number == SIGTRAP && in_port && rig->stepping && info->si_code != SI_KERNEL) {
        jts_rig_take_step(&regs, rig);
        errno = error_number;
        return;
    }
    char what[96] = "a loop that does not end";
    if (number == JTS_CHILD_LOOP_SIGNAL)
        child_board->located = true;
    else
        snprintf(what, sizeof what, "a crash: %s (address %#llx)", strsignal(number),
                 JTS_HEX(jts_address(info->si_addr)));
    if (in_port)
        child_fail_at(rig, what, regs.pc);
    jts_rig_fail(rig, JTS_BLAME_NONE, "%s, outside generated code", what);
}

/* qemu enters a handler with a misaligned stack on x86. */
#if __has_attribute(force_align_arg_pointer)
__attribute__((force_align_arg_pointer))
#endif
static void
child_on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    jts_rig *rig = jts_current_rig;
    if (rig->harness && rig->harness->enter_handler)
        rig->harness->enter_handler();
    child_take_signal(rig, info, context);
}

static void child_catch_faults(void)
{
    static const int caught[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, JTS_CHILD_LOOP_SIGNAL};
    static char memory[CHILD_SIGNAL_STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    const struct sigaction action = {.sa_sigaction = child_on_signal,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < JTS_COUNT(caught); i++)
        sigaction(caught[i], &action, NULL);
    signal(SIGABRT, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

int jts_child_wait(pid_t child)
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
    const bool survived = child > 0 && jts_child_wait(child) == 0;
    jts_rig_watch_guest(rig, false);
    return survived;
}

static void child_run_check(jts_rig *rig, const jts_check *check)
{
    const uint64_t seed = rig->result->seed * UINT64_C(0x9e3779b97f4a7c15) >> 16;
    memcpy(rig->random, &seed, sizeof rig->random);
    rig->state = rig->clobbers = (jts_state){0};
    rig->watch = check->watch;
    rig->uses_shadow_space = rig->fills_zeros = rig->at_rest = false;
    rig->situation[0] = '\0';
    rig->returns = rig->unwinds = rig->float_fills = 0;
    jts_rig_set_hooks(rig, 0);
    jts_rig_step_with(rig, NULL);

    const char *reason = check->run(rig);
    rig->result->verdict = reason ? JTS_CHECK_NOT_CHECKED : JTS_CHECK_PASSED;
    snprintf(rig->result->detail, sizeof rig->result->detail, "%s", reason ? reason : "");
}

void jts_child_run(const jts_job *job, size_t end, bool tracing)
{
    static jts_rig rig;
    jts_board *board = child_board = job->board;
    /* The report may be on stdout. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    rig.port = job->port;
    rig.simulator = job->options->simulator;
    rig.result = &board->results[board->current];
    rig.tracing = tracing;
    jts_current_rig = &rig;
    child_catch_faults();
    jts_rig_open(&rig);
    for (; board->current < end; board->current++) {
        rig.result = &board->results[board->current];
        if (rig.result->verdict != JTS_CHECK_NOT_CHECKED)
            child_run_check(&rig, job->checks[board->current]);
    }
    _exit(EXIT_SUCCESS);
}
