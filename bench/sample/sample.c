/* The cost of a sample and the rate reached, beside gperftools. README.md has the methods. */
#include "bench.h"

#include <gperftools/profiler.h>
#include <jitscope/jitscope.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 30, OUR_SIGNAL = SIGURG, FLOOR_SIGNAL = SIGUSR2 };
enum { OURS, PEER, FLOOR, PLAIN, CONTENDERS };

typedef void (*leaf_function)(void);
typedef void (*chain_function)(leaf_function leaf);

#define LINK(name, next)                                                                           \
    __attribute__((noinline)) static void name(leaf_function leaf)                                 \
    {                                                                                              \
        next(leaf);                                                                                \
    }
#define FIVE_LINKS(name, next)                                                                     \
    LINK(name##1, next)                                                                            \
    LINK(name##2, name##1) LINK(name##3, name##2) LINK(name##4, name##3) LINK(name, name##4)
#define CALL_LEAF(leaf) leaf()

FIVE_LINKS(depth_5_, CALL_LEAF)
FIVE_LINKS(depth_10_, depth_5_)
FIVE_LINKS(depth_15_, depth_10_)
FIVE_LINKS(depth_20_, depth_15_)
FIVE_LINKS(depth_25_, depth_20_)
FIVE_LINKS(native_chain, depth_25_)

static jts_runtime *runtime;

static chain_function generate_chain(void)
{
    /* push rbp; mov rbp, rsp; call the next; pop rbp; ret. The last has `call rdi` and a nop. */
    static const uint8_t link[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 2, 0, 0, 0, 0x5d, 0xc3};
    static const uint8_t last[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x0f, 0x1f, 0, 0x5d, 0xc3};
    jts_machine *machine = jts_machine_native();
    if (jts_machine_isa(machine) != JTS_ISA_X64)
        return native_chain;
    jts_addr start;
    bench_check(jts_machine_alloc_code(machine, DEPTH * sizeof link, &start));
    for (size_t i = 0; i < DEPTH; i++) {
        const jts_code code = {.name = "link",
                               .address = start + i * sizeof link,
                               .size = sizeof link,
                               .frame =
                                   jts_frame_standard(JTS_ISA_X64, JTS_PROLOGUE_FRAME_POINTER)};
        bench_check(
            jts_machine_write_code(machine, code.address, i + 1 < DEPTH ? link : last, code.size));
        bench_check(jts_code_added(runtime, &code));
    }
    return (chain_function)(uintptr_t)start;
}

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void do_nothing(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void start_peer(void)
{
    if (!ProfilerStart("/dev/null"))
        exit(EXIT_FAILURE);
}

static int stop_peer(void)
{
    struct ProfilerState state;
    ProfilerGetCurrentState(&state);
    ProfilerStop();
    return state.samples_gathered;
}

enum { SIGNALS_PER_ROUND = 200, SIGNAL_ROUNDS = 200, LOGGED_ROUNDS = 5, LOGGED_BATCHES = 100 };

static int signal_to_send;

static void send_signals(void)
{
    const pid_t process = getpid();
    for (int i = 0; i < SIGNALS_PER_ROUND; i++)
        tgkill(process, process, signal_to_send);
}

static void time_signals(chain_function chain, double (*now_ns)(void), int rounds, int batches,
                         double best[CONTENDERS])
{
    static const int signals[] = {[OURS] = OUR_SIGNAL, [PEER] = SIGPROF, [FLOOR] = FLOOR_SIGNAL};
    for (int round = 0; round < rounds; round++) {
        for (int who = OURS; who <= FLOOR; who++) {
            signal_to_send = signals[who];
            const double start = now_ns();
            for (int i = 0; i < batches; i++)
                chain(send_signals);
            if (now_ns == cpu_ns) /* so that the log has caught up */
                usleep(50000);
            const double each = (now_ns() - start) / SIGNALS_PER_ROUND / batches;
            best[who] = round ? fmin(best[who], each) : each;
        }
    }
}

/* With this set, gperftools follows frame pointers in place of calling libunwind. */
static bool peer_follows_frame_pointers(void)
{
    return getenv("TCMALLOC_STACKTRACE_METHOD");
}

static void peer_row(const char *name, const char *unit, double ours, double peer, double floor)
{
    const bool fp = peer_follows_frame_pointers();
    char full[64];
    snprintf(full, sizeof full, "%s%s", name, fp ? "-fp" : "");
    bench_row(full, unit, ours, peer, fp ? "gperftools (frame pointers)" : "gperftools", floor);
}

static void own_work_row(const char *name, const double ns[CONTENDERS])
{
    peer_row(name, "ns", ns[OURS] - ns[FLOOR], ns[PEER] - ns[FLOOR], 0);
}

static void measure_own_work(chain_function chain)
{
    bench_check(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = JTS_CLOCK_NONE}));
    bench_check(jts_runtime_enable(runtime, "prof"));
    start_peer();
    double ns[CONTENDERS];
    time_signals(chain, bench_now_ns, SIGNAL_ROUNDS, 1, ns);
    own_work_row("sample-own-work", ns);
    peer_row("sample-signal", "ns", ns[OURS], ns[PEER], ns[FLOOR]);
    time_signals(native_chain, bench_now_ns, SIGNAL_ROUNDS, 1, ns);
    own_work_row("sample-own-work-native", ns);
    time_signals(chain, cpu_ns, LOGGED_ROUNDS, LOGGED_BATCHES, ns);
    own_work_row("sample-own-work-logged", ns);
    if (stop_peer() < SIGNALS_PER_ROUND * SIGNAL_ROUNDS)
        exit(EXIT_FAILURE);
}

/* About 20 ms, at a speed that does not depend on the caches. */
static void work(void)
{
    uint64_t value = 1;
    for (int i = 0; i < 16000000; i++) {
        value = value * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

static uint64_t stop_ours(void)
{
    jts_profile *profile;
    bench_check(jts_profiler_stop(runtime, "bench", JTS_TOKEN_NONE, &profile));
    const uint64_t ticks = jts_profile_get_data(profile)->nodes[0].weight.total;
    jts_profile_release(profile);
    return ticks;
}

static double time_work_us(chain_function chain, int times)
{
    const double start = cpu_ns();
    while (times--)
        chain(work);
    return (cpu_ns() - start) / 1000;
}

static void measure_interval(chain_function chain, unsigned kilohertz)
{
    const unsigned asked_us = 1000 / kilohertz;
    bench_check(jts_sampler_configure(runtime, &(jts_sampler_options){.interval = asked_us}));
    bench_check(jts_profiler_start(runtime, "bench", NULL));
    const double our_us = time_work_us(chain, 50);
    const double ours = our_us / (double)stop_ours();
    start_peer();
    const double peer_us = time_work_us(chain, 50);
    char name[32];
    snprintf(name, sizeof name, "sample-interval-%ukhz", kilohertz);
    bench_row(name, "us", ours, peer_us / stop_peer(), "gperftools", asked_us);
}

static double time_work_under(int who, chain_function chain, timer_t timer)
{
    const struct timespec period = {.tv_nsec = who == FLOOR ? 1000000 : 0};
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    if (who == OURS)
        bench_check(jts_profiler_start(runtime, "bench", NULL));
    else if (who == PEER)
        start_peer();
    for (int i = 0; i < 2; i++) /* past the start, when both profilers do more */
        chain(work);
    const double us = time_work_us(chain, 1);
    if (who == OURS)
        stop_ours();
    else if (who == PEER)
        stop_peer();
    return us;
}

static void measure_slowdown(chain_function chain)
{
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = FLOOR_SIGNAL}, &timer))
        exit(EXIT_FAILURE);
    double us[CONTENDERS] = {INFINITY, INFINITY, INFINITY, INFINITY};
    for (int round = 0; round < 50; round++)
        for (int who = 0; who < CONTENDERS; who++)
            us[who] = fmin(us[who], time_work_under(who, chain, timer));
    peer_row("sample-slowdown-1khz", "%", 100 * us[OURS] / us[PLAIN] - 100,
             100 * us[PEER] / us[PLAIN] - 100, 100 * us[FLOOR] / us[PLAIN] - 100);
}

int main(int argc, char **argv)
{
    sigaction(FLOOR_SIGNAL, &(struct sigaction){.sa_sigaction = do_nothing, .sa_flags = SA_SIGINFO},
              NULL);
    bench_check(jts_runtime_create(&(jts_runtime_options){.signal = OUR_SIGNAL}, &runtime));
    const chain_function chain = generate_chain();
    if (argc == 3 && !strcmp(argv[1], "interval"))
        measure_interval(chain, (unsigned)atoi(argv[2]));
    else if (argc == 2 && !strcmp(argv[1], "slowdown"))
        measure_slowdown(chain);
    else
        measure_own_work(chain);
    bench_check(jts_runtime_destroy(runtime));
    return 0;
}
