/* Times `jitscope report` and `node --prof-process` as whole commands. */
#include "bench.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 5 };

typedef struct cost {
    double ms;
    double megabytes;
    bool was_stopped;
} cost;

typedef struct contenders {
    const char *jitscope;
    const char *node;
    const char *node_version;
    unsigned node_seconds;
    const char *folder;
} contenders;

static void die(const char *what, const char *name)
{
    fprintf(stderr, "bench-report: %s %s\n", what, name);
    exit(EXIT_FAILURE);
}

/* The alarm outlives exec, and ends a run that takes longer than `seconds`. */
static cost run_once(const char *program, const char *flag, const char *log, unsigned seconds)
{
    const double start = bench_now_ns();
    const pid_t child = fork();
    if (!child) {
        const int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        alarm(seconds);
        execl(program, program, flag, log, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0)
        die("cannot run", program);
    const bool was_stopped = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    if (status && !was_stopped)
        die("a run failed:", program);
    return (cost){(bench_now_ns() - start) / 1e6, (double)usage.ru_maxrss * 1024 / 1e6,
                  was_stopped};
}

static cost run_best(const char *program, const char *flag, const char *log, unsigned seconds,
                     unsigned rounds)
{
    cost best = run_once(program, flag, log, seconds);
    while (--rounds) {
        const cost next = run_once(program, flag, log, seconds);
        best = next.ms < best.ms ? next : best;
    }
    return best;
}

static uint64_t sum_of_numbers(const char *at, const char *end)
{
    uint64_t sum = 0;
    uint64_t value = 0;
    for (; at <= end; at++) {
        const bool is_over = *at <= ',';
        sum += is_over ? value : 0;
        value = is_over ? 0 : (value << 4) + (uint64_t)((*at & 15) + (*at >> 6) * 9);
    }
    return sum;
}

/* The floor: read the file, find each line, and convert each tick's digits, checking nothing. */
static void parse_alone(void *log, size_t count)
{
    static char block[128 << 10];
    static volatile uint64_t sum;
    (void)count;
    const int fd = open(log, O_RDONLY);
    if (fd < 0)
        die("cannot open", log);
    size_t kept = 0;
    for (ssize_t size; (size = read(fd, block + kept, sizeof block - kept)) > 0;) {
        const char *at = block;
        const char *stop = block + kept + size;
        for (const char *end; (end = memchr(at, '\n', (size_t)(stop - at))); at = end + 1)
            if (*at == 't')
                sum += sum_of_numbers(at, end);
        kept = *at == 't' && at != block ? (size_t)(stop - at) : 0;
        memmove(block, at, kept);
    }
    close(fd);
}

/* With no rounds for node, the rows have no peer. */
static void compare(const contenders *all, const char *name, unsigned node_rounds)
{
    char log[PATH_MAX];
    snprintf(log, sizeof log, "%s/%s.log", all->folder, name);
    bench_case parsing = {.run = parse_alone, .user = log};
    bench_race(&parsing, 1, 1, ROUNDS);
    const cost ours = run_best(all->jitscope, "report", log, 0, ROUNDS);
    const cost node =
        node_rounds ? run_best(all->node, "--prof-process", log, all->node_seconds, node_rounds)
                    : (cost){NAN, NAN, false};
    char peer[64] = "";
    if (node_rounds)
        snprintf(peer, sizeof peer, "node %s%s", all->node_version,
                 node.was_stopped ? " (stopped: a lower bound)" : " --prof-process");
    char row[64];
    snprintf(row, sizeof row, "report-%s", name);
    bench_row(row, "ms", ours.ms, node.ms, peer, parsing.ns / 1e6);
    snprintf(row, sizeof row, "report-%s-memory", name);
    bench_row(row, "MB", ours.megabytes, node.megabytes, peer, NAN);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        die("usage:", "bench-report JITSCOPE NODE NODE_VERSION NODE_SECONDS LOG_FOLDER");
    const contenders all = {argv[1], argv[2], argv[3], (unsigned)strtoul(argv[4], NULL, 10),
                            argv[5]};
    compare(&all, "small", 3);
    compare(&all, "large", 1);
    compare(&all, "ticks-1x", 0);
    compare(&all, "ticks-10x", 0);
    return EXIT_SUCCESS;
}
