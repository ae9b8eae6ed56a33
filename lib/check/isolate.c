/* Runs checks in child processes, so that a crash or a loop fails one check alone.
 *
 * A child goes from check to check while they pass. A failure ends it; a second child repeats that
 * check step by step to find the instruction, and a third goes on from the next check. */
#include "base/error.h"
#include "check/child.h"
#include "os/system.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* How long a child may go without progress. The adapter gets longer, since it runs a compiler. */
enum {
    ISOLATE_POLL_MS = 50,
    ISOLATE_PORT_CPU_MS = 200,
    ISOLATE_ADAPTER_CPU_MS = 5000,
    ISOLATE_BLOCKED_MS = 30000,
    ISOLATE_NS_PER_MS = 1000000
};

static uint64_t isolate_cpu_ms(pid_t child)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(child, &clock) || clock_gettime(clock, &used))
        return 0;
    return (uint64_t)used.tv_sec * 1000 + (uint64_t)used.tv_nsec / ISOLATE_NS_PER_MS;
}

/* Returns once the child has closed `lifeline` by ending; or false, having killed it. A timer in
 * the child would disturb it: qemu-i386 resets the x87 at every signal. */
static bool isolate_watch(const jts_board *board, pid_t child, int lifeline)
{
    unsigned progress = board->progress;
    uint64_t since = jts_os_now_ns(), cpu_since = 0;
    while (poll(&(struct pollfd){.fd = lifeline, .events = POLLIN}, 1, ISOLATE_POLL_MS) <= 0) {
        const uint64_t cpu = isolate_cpu_ms(child);
        const uint64_t limit = board->in_port ? ISOLATE_PORT_CPU_MS : ISOLATE_ADAPTER_CPU_MS;
        if (board->progress != progress) {
            progress = board->progress;
            since = jts_os_now_ns();
            cpu_since = isolate_cpu_ms(child);
        } else if ((jts_os_now_ns() - since) / ISOLATE_NS_PER_MS > ISOLATE_BLOCKED_MS) {
            kill(child, SIGKILL);
            return false;
        } else if (cpu > cpu_since + limit) {
            kill(child, JTS_CHILD_LOOP_SIGNAL);
        }
    }
    return true;
}

static void isolate_explain_end(jts_check_result *result, bool ended, int status)
{
    result->verdict = JTS_CHECK_FAILED;
    if (!ended)
        snprintf(result->detail, sizeof result->detail, "no progress in %d s",
                 ISOLATE_BLOCKED_MS / 1000);
    else if (WIFSIGNALED(status))
        snprintf(result->detail, sizeof result->detail, "a crash: %s", strsignal(WTERMSIG(status)));
    else
        snprintf(result->detail, sizeof result->detail, "the port exited with status %d",
                 WEXITSTATUS(status));
}

/* Runs checks from `first` until one fails. That one, or `end`, is left in board->current. */
static jts_status isolate_fork(const jts_job *job, size_t first, size_t end, bool tracing)
{
    jts_board *board = job->board;
    board->current = first;
    board->in_port = board->reported = board->located = false;
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC))
        return JTS_FAIL_SYSTEM("cannot make a pipe for the checks");
    fflush(NULL);
    const pid_t child = fork();
    if (!child)
        jts_child_run(job, end, tracing);
    const jts_status status = child < 0 ? JTS_FAIL_SYSTEM("cannot fork for the checks") : JTS_OK;
    close(lifeline[1]);
    const bool ended = status != JTS_OK || isolate_watch(board, child, lifeline[0]);
    close(lifeline[0]);
    JTS_TRY(status);

    const int wait_status = jts_child_wait(child);
    if (board->current < end && !board->reported) {
        isolate_explain_end(&board->results[board->current], ended, wait_status);
        board->located = true;
    }
    return JTS_OK;
}

/* Keeps the first account unless the second is of the same failure. */
static jts_status isolate_locate(const jts_job *job, size_t failed)
{
    jts_check_result *result = &job->board->results[failed];
    const jts_check_result first = *result;
    JTS_TRY(isolate_fork(job, failed, failed + 1, true));
    const size_t subject = strcspn(first.detail, ":\n");
    if (!job->board->reported || strncmp(first.detail, result->detail, subject) != 0)
        *result = first;
    return JTS_OK;
}

static jts_status isolate_all(const jts_job *job, size_t *count)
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
    const size_t size = sizeof(jts_board) + result_bytes;
    jts_board *board = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return JTS_FAIL_SYSTEM("cannot map memory for the results");
    memcpy(board->results, results, result_bytes);
    const jts_status status = isolate_all(&(jts_job){port, options, checks, board}, count);
    memcpy(results, board->results, result_bytes);
    munmap(board, size);
    return status;
}
