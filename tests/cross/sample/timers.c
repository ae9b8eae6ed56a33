/* When samples are taken, and when they are not. */
#include "recording.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    require(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void nothing_runs_until_sampling_starts(void **state)
{
    (void)state;
    const size_t threads = count_entries("/proc/self/task");
    const size_t files = count_entries("/proc/self/fd");
    jts_runtime *runtime = test_runtime(NULL);
    struct sigaction action;
    sigaction(SIGURG, NULL, &action);
    assert_true(action.sa_handler == SIG_DFL);
    assert_int_equal(count_entries("/proc/self/task"), threads);
    assert_int_equal(count_entries("/proc/self/fd"), files);
    assert_ok(jts_runtime_enable(runtime, "prof"));
    assert_true(count_entries("/proc/self/task") > threads);
    assert_ok(jts_runtime_destroy(runtime));
    assert_int_equal(count_entries("/proc/self/fd"), files);
}

static unsigned rate_reached(unsigned interval_us)
{
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, interval_us);
    burn_cpu_us(150000);
    recording_stop(&record);
    assert_in_range(record.totals.cpu_ns, 150000000, 300000000);
    const uint64_t rate = record.ticks.count * UINT64_C(1000000000) / record.totals.cpu_ns;
    recording_free(&record);
    return (unsigned)rate;
}

static unsigned scheduler_rate(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return (unsigned)(1000000000 / tick.tv_nsec);
}

static void the_rate_is_the_one_asked_for_or_else_the_schedulers(void **state)
{
    (void)state;
    const unsigned intervals[] = {20000, 1000, 100};
    for (size_t i = 0; i < JTS_COUNT(intervals); i++) {
        const unsigned most = has_precise_timer() ? UINT32_MAX : scheduler_rate();
        const unsigned expected = JTS_MIN(1000000 / intervals[i], most);
        assert_in_range(rate_reached(intervals[i]), expected * 6 / 10, expected * 16 / 10);
    }
}

static void *burn_as_gc(void *runtime)
{
    jts_thread *thread;
    if (jts_thread_attach(runtime, &thread) == JTS_OK) {
        jts_thread_set_state(thread, JTS_STATE_GC);
        burn_cpu_us(250000);
    }
    return NULL;
}

static void check_equal_shares(bool spare_descriptors)
{
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 500);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    if (!spare_descriptors)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max});
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, burn_as_gc, record.runtime), 0);
    burn_cpu_us(250000);
    pthread_join(other, NULL);
    setrlimit(RLIMIT_NOFILE, &before);
    recording_stop(&record);
    assert_in_range(100 * recording_count_state(&record, JTS_STATE_GC) / record.ticks.count, 42,
                    58);
    for (size_t i = 0; i < record.ticks.count; i++) {
        const jts_tick *tick = &record.ticks.items[i];
        assert_true(tick->state != JTS_STATE_GC || tick->thread != (uint32_t)gettid());
    }
    assert_int_equal(record.totals.lost_ticks, 0);
    recording_free(&record);
}

static void two_threads_with_equal_work_get_equal_shares(void **state)
{
    (void)state;
    check_equal_shares(true);
}

static void a_thread_that_finds_no_descriptor_still_gets_its_share(void **state)
{
    (void)state;
    check_equal_shares(false);
}

static void *burn_briefly_as_gc(void *runtime)
{
    jts_thread *thread;
    if (jts_thread_attach(runtime, &thread) == JTS_OK) {
        jts_thread_set_state(thread, JTS_STATE_GC);
        burn_cpu_us(1000);
    }
    return NULL;
}

/* Their 200 ms are worth 50 ticks. */
static void threads_that_live_less_than_an_interval_are_sampled(void **state)
{
    (void)state;
    if (!has_precise_timer() || SIGNALS_ARE_DELAYED)
        skip_because("only a perf event can sample within a scheduler tick");
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 4000);
    for (int i = 0; i < 200; i++) {
        pthread_t brief;
        assert_int_equal(pthread_create(&brief, NULL, burn_briefly_as_gc, record.runtime), 0);
        pthread_join(brief, NULL);
    }
    recording_stop(&record);
    assert_in_range(recording_count_state(&record, JTS_STATE_GC), 25, 120);
    recording_free(&record);
}

/* Spends the first half of each of the sampler's periods in one state, and the rest in another. */
static void check_a_program_in_step(jts_clock clock, int system_clock)
{
    enum { PERIOD_US = 430, PERIODS = 600 };
    recording record;
    recording_start(&record, clock, PERIOD_US);
    const uint64_t end = clock_us(CLOCK_THREAD_CPUTIME_ID) + PERIOD_US * PERIODS;
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < end) {
        const bool first_half = clock_us(system_clock) % PERIOD_US < PERIOD_US / 2;
        jts_thread_set_state(record.thread, first_half ? JTS_STATE_GC : JTS_STATE_OTHER);
        for (volatile int i = 0; i < 3000; i++)
            ;
    }
    recording_stop(&record);
    /* Lumps of ticks, for kernel time or a wait for the CPU, count once. */
    size_t signals = 0;
    size_t in_first_half = 0;
    size_t changes = 0;
    for (size_t i = 1; i < record.ticks.count; i++) {
        const jts_tick *tick = &record.ticks.items[i];
        if (tick->time_ns == tick[-1].time_ns)
            continue;
        signals++;
        in_first_half += tick->state == JTS_STATE_GC;
        changes += tick->state != tick[-1].state;
    }
    assert_true(signals > PERIODS / 2);
    assert_true(changes > signals / 8);
    assert_in_range(100 * in_first_half / JTS_MAX(signals, 1), 35, 65);
    recording_free(&record);
}

static void a_program_in_step_with_the_timer_does_not_alias(void **state)
{
    (void)state;
    check_a_program_in_step(JTS_CLOCK_WALL, CLOCK_MONOTONIC);
    if (has_precise_timer())
        check_a_program_in_step(JTS_CLOCK_CPU, CLOCK_THREAD_CPUTIME_ID);
}

static void time_in_the_kernel_is_sampled(void **state)
{
    (void)state;
    static char block[1 << 20];
    const int zero = open("/dev/zero", O_RDONLY);
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 1000);
    const uint64_t end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 200000;
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < end)
        assert_int_equal(read(zero, block, sizeof block), sizeof block);
    recording_stop(&record);
    close(zero);
    const size_t expected = (has_precise_timer() ? 1000 : JTS_MIN(scheduler_rate(), 1000)) / 5;
    assert_in_range(record.ticks.count, expected / 3, expected * 2);
    recording_free(&record);
}

static void a_sleeping_thread_is_not_interrupted(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 100);
    for (int i = 0; i < 150; i++) {
        burn_cpu_us(200);
        assert_int_equal(nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL), 0);
        assert_int_equal(poll(NULL, 0, 1), 0);
    }
    jts_thread_set_state(record.thread, JTS_STATE_IDLE);
    assert_int_equal(poll(NULL, 0, 100), 0);
    jts_thread_set_state(record.thread, JTS_STATE_OTHER);
    recording_stop(&record);
    assert_true(record.ticks.count > 0);
    assert_true(recording_count_state(&record, JTS_STATE_IDLE) < 200); /* of 1,000 periods */
    recording_free(&record);
}

static void the_wall_clock_samples_a_sleeping_thread(void **state)
{
    (void)state;
    recording record;
    const uint64_t start = clock_us(CLOCK_MONOTONIC);
    recording_start(&record, JTS_CLOCK_WALL, 1000);
    jts_thread_set_state(record.thread, JTS_STATE_IDLE);
    for (const uint64_t end = clock_us(CLOCK_MONOTONIC) + 100000; clock_us(CLOCK_MONOTONIC) < end;)
        poll(NULL, 0, 10);
    recording_stop(&record);
    assert_in_range(recording_count_state(&record, JTS_STATE_IDLE), 50,
                    (clock_us(CLOCK_MONOTONIC) - start) / 1000 + 1);
    recording_free(&record);
}

static void the_shortest_interval_lets_the_program_run(void **state)
{
    (void)state;
    for (jts_clock clock = JTS_CLOCK_CPU; clock <= JTS_CLOCK_WALL; clock++) {
        recording record;
        recording_start(&record, clock, 10);
        burn_cpu_us(30000);
        recording_stop(&record);
        assert_true(record.ticks.count > 0);
        recording_free(&record);
    }
}

static pthread_barrier_t steps;

static void *attach_and_wait(void *runtime)
{
    const jts_status status = jts_thread_attach(runtime, NULL);
    pthread_barrier_wait(&steps);
    pthread_barrier_wait(&steps);
    burn_cpu_us(40000);
    pthread_barrier_wait(&steps);
    pthread_barrier_wait(&steps);
    return status == JTS_OK ? runtime : NULL;
}

static void a_thread_attached_before_sampling_is_sampled_and_may_outlive_the_runtime(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 1000);
    jts_thread_detach(record.runtime);
    recording_stop(&record);
    const size_t before = record.ticks.count;
    pthread_t other;
    pthread_barrier_init(&steps, NULL, 2);
    assert_int_equal(pthread_create(&other, NULL, attach_and_wait, record.runtime), 0);
    pthread_barrier_wait(&steps);
    recording_resume(&record);
    pthread_barrier_wait(&steps);
    burn_cpu_us(20000);
    pthread_barrier_wait(&steps);
    recording_stop(&record);
    assert_true(record.ticks.count > before);
    for (size_t i = before; i < record.ticks.count; i++)
        assert_int_not_equal(record.ticks.items[i].thread, gettid());
    recording_free(&record);
    pthread_barrier_wait(&steps);
    void *attached;
    pthread_join(other, &attached);
    assert_non_null(attached);
}

static void two_runtimes_sample_one_thread_at_their_own_rates(void **state)
{
    (void)state;
    recording fast, slow;
    recording_start(&fast, JTS_CLOCK_WALL, 1000);
    recording_start(&slow, JTS_CLOCK_WALL, 10000);
    burn_cpu_us(100000);
    recording_stop(&slow);
    recording_stop(&fast);
    assert_true(slow.ticks.count >= 5);
    assert_true(fast.ticks.count > 5 * slow.ticks.count);
    recording_free(&fast);
    recording_free(&slow);
}

static void bad_options_are_refused(void **state)
{
    (void)state;
    jts_runtime *runtime = test_runtime(NULL);
    assert_fails(jts_sampler_configure(runtime, &(jts_sampler_options){JTS_CLOCK_INSTRUCTIONS}),
                 JTS_ERR_UNSUPPORTED, "simulator");
    assert_fails(jts_sampler_configure(runtime, &(jts_sampler_options){.interval = 9}),
                 JTS_ERR_ARGUMENT, "at least 10");
    assert_fails(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = 9}),
                 JTS_ERR_ARGUMENT, "unknown");
    assert_fails(jts_sampler_configure(NULL, NULL), JTS_ERR_ARGUMENT, "NULL");
    assert_fails(jts_thread_attach(NULL, NULL), JTS_ERR_ARGUMENT, "NULL");
    assert_ok(jts_runtime_destroy(runtime));
    const int signals[] = {SIGKILL, SIGSEGV, -1, 1000};
    for (size_t i = 0; i < JTS_COUNT(signals); i++) {
        const jts_runtime_options options = {
            .features = "prof", .directory = test_folder(), .signal = signals[i]};
        assert_int_not_equal(jts_runtime_create(&options, &runtime), JTS_OK);
        assert_contains(jts_error_message(), test_format("signal %d", signals[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_runs_until_sampling_starts),
        cmocka_unit_test(the_rate_is_the_one_asked_for_or_else_the_schedulers),
        cmocka_unit_test(two_threads_with_equal_work_get_equal_shares),
        cmocka_unit_test(a_thread_that_finds_no_descriptor_still_gets_its_share),
        cmocka_unit_test(threads_that_live_less_than_an_interval_are_sampled),
        cmocka_unit_test(a_program_in_step_with_the_timer_does_not_alias),
        cmocka_unit_test(time_in_the_kernel_is_sampled),
        cmocka_unit_test(a_sleeping_thread_is_not_interrupted),
        cmocka_unit_test(the_wall_clock_samples_a_sleeping_thread),
        cmocka_unit_test(the_shortest_interval_lets_the_program_run),
        cmocka_unit_test(a_thread_attached_before_sampling_is_sampled_and_may_outlive_the_runtime),
        cmocka_unit_test(two_runtimes_sample_one_thread_at_their_own_rates),
        cmocka_unit_test(bad_options_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
