/* The log file: its records, and its life through forks, exits and failures. */
#include "recording.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static jts_thread *thread;

static jts_runtime *start_logging(jts_clock clock)
{
    jts_runtime *runtime = test_runtime(NULL);
    assert_ok(jts_code_added(runtime, &(jts_code){.name = "early", .address = 0x1000, .size = 16}));
    assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){clock, 100}));
    assert_ok(jts_runtime_enable(runtime, "prof"));
    assert_ok(jts_thread_attach(runtime, &thread));
    return runtime;
}

static const char *finish_logging(jts_runtime *runtime)
{
    assert_ok(jts_runtime_destroy(runtime));
    return take_log((unsigned)getpid());
}

static void assert_complete(const char *log)
{
    assert_memory_equal(log, "jitscope-version,1,", 19);
    assert_string_equal(log + strlen(log) - 14, "\nprofiler,end\n");
    assert_int_equal(count_parts(log, "profiler,end"), 1);
    assert_int_equal(count_parts(log, ",0x1000,16,early,"), 1);
}

static void every_field_of_the_code_is_written(void **state)
{
    (void)state;
    jts_runtime *runtime = start_logging(JTS_CLOCK_NONE);
    const jts_line lines[] = {{0, 7}, {8, 31}};
    const jts_inlined inlined = {8, 4, "in,ner", "b.js", 30, 8};
    assert_ok(jts_code_added(runtime, &(jts_code){.name = "f",
                                                  .address = 0x2000,
                                                  .size = 32,
                                                  .tier = JTS_TIER_OPTIMIZED,
                                                  .file = "a.js",
                                                  .line = 7,
                                                  .function = 0xf0,
                                                  .token = 0x99,
                                                  .lines = lines,
                                                  .line_count = 2,
                                                  .inlined = &inlined,
                                                  .inlined_count = 1}));
    assert_ok(jts_code_moved(runtime, 0x2000, 0x3000));
    assert_ok(jts_function_moved(runtime, 0xf0, 0xf8));
    assert_ok(jts_code_added(
        runtime, &(jts_code){.name = "x", .address = 0x3004, .size = 1, .kind = JTS_CODE_GETTER}));
    jts_thread_set_state(thread, JTS_STATE_EXTERNAL);
    jts_thread_set_callback(thread, 0x3004);
    jts_thread_add_tick(thread);
    const char *log = finish_logging(runtime);
    assert_complete(log);
    assert_contains(log, "\njitscope-code,2,function,optimized,0xf0,0x99,7,f,a.js\n"
                         "jitscope-lines,0,7,8,31\njitscope-inlined,8,4,30,8,in\\x2Cner,b.js\n"
                         "code-creation,JS,13,");
    assert_contains(log, ",0x2000,32,f a.js:7:1,0x10000000000002,*\n");
    assert_contains(log, "\ncode-move,0x2000,0x3000\n");
    assert_contains(log, "\njitscope-function-move,0xf0,0xf8\n");
    assert_contains(log, "\ncode-delete,0x3000\n");
    assert_contains(log, ",0x3004,1,get x\n");
    assert_contains(log, test_format("\njitscope-thread,%d\n", gettid()));
    assert_contains(log, ",1,0x3004,6\n");
}

static void any_name_makes_one_record(void **state)
{
    (void)state;
    jts_runtime *runtime = start_logging(JTS_CLOCK_NONE);
    const char *name = "a,\"b\"\\\r\n;<é€😀>\xe2\x80\xa8\xff\xc0\x80\xed\xa0\x80\xe2";
    assert_ok(jts_code_added(
        runtime, &(jts_code){.name = name, .address = 0x2000, .size = 4, .kind = JTS_CODE_STUB}));
    assert_contains(finish_logging(runtime),
                    ",4,a\\x2C\\x22b\\x22\\\\\\x0D\\n;<é€😀>\\xE2\\x80\\xA8\\xFF\\xC0\\x80"
                    "\\xED\\xA0\\x80\\xE2\n");
}

static size_t endless_frames(jts_interpreter_frame *frames, size_t limit, void *user)
{
    (void)user;
    for (size_t i = 0; i < limit; i++)
        frames[i] = (jts_interpreter_frame){.pc = 0x1008};
    return limit;
}

static void a_deep_stack_keeps_255_callers_and_is_marked(void **state)
{
    (void)state;
    jts_runtime *runtime = start_logging(JTS_CLOCK_NONE);
    jts_thread_set_interpreter(thread, endless_frames, NULL);
    jts_thread_add_tick(thread);
    const char *log = finish_logging(runtime);
    assert_contains(log, "\njitscope-truncated,too-deep\ntick,0x1008,");
    assert_int_equal(count_parts(log, ",0x1008"), 1 + 255);
}

static void a_library_loaded_later_is_listed_once(void **state)
{
    (void)state;
    jts_runtime *runtime = start_logging(JTS_CLOCK_NONE);
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    require(library);
    const char *log = finish_logging(runtime);
    dlclose(library);
    assert_int_equal(count_parts(log, "/libresolv.so.2,"), 1);
    assert_int_equal(count_parts(log, "/libc.so.6,"), 1);
}

static void a_symlink_in_the_logs_place_is_left_alone(void **state)
{
    (void)state;
    test_write(test_path("victim"), "kept", 4);
    assert_int_equal(symlink(test_path("victim"), log_path((unsigned)getpid())), 0);
    assert_string_equal(finish_logging(start_logging(JTS_CLOCK_NONE)), "kept");
    assert_complete(test_read(test_path(test_format("jitscope-%d-2.log", getpid())), NULL));
}

static int wait_for(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static pid_t fork_quietly(void)
{
    fflush(NULL);
    const pid_t child = fork();
    require(child >= 0);
    return child;
}

static void *sleep_through(void *runtime)
{
    return jts_thread_attach(runtime, NULL) == JTS_OK && poll(NULL, 0, 200) == 0 ? runtime : NULL;
}

static void a_large_process_forks_and_the_child_gets_its_own_log(void **state)
{
    (void)state;
    /* Neither qemu nor ThreadSanitizer can start a thread in the child of a threaded process. */
    const bool with_sleeper = !test_is_under_qemu() && !SIGNALS_ARE_DELAYED;
    enum { LARGE_BYTES = 64 << 20 };
    char *volatile large = malloc(LARGE_BYTES);
    require(large);
    memset(large, 1, LARGE_BYTES);
    jts_runtime *runtime = start_logging(JTS_CLOCK_CPU);
    pthread_t sleeper = 0;
    if (with_sleeper)
        assert_int_equal(pthread_create(&sleeper, NULL, sleep_through, runtime), 0);
    burn_cpu_us(10000);
    const pid_t child = fork_quietly();
    if (!child) {
        jts_code_added(runtime, &(jts_code){.name = "child's", .address = 0x2000, .size = 4});
        burn_cpu_us(40000);
        _exit(jts_runtime_destroy(runtime) != JTS_OK);
    }
    assert_int_equal(wait_for(child), 0);
    void *slept = runtime;
    if (with_sleeper)
        pthread_join(sleeper, &slept);
    assert_non_null(slept);
    jts_thread_set_state(thread, JTS_STATE_IDLE);
    burn_cpu_us(40000);
    const char *parents = finish_logging(runtime);
    const char *childs = take_log((unsigned)child);
    free(large);
    assert_complete(parents);
    assert_complete(childs);
    assert_contains(parents, ",0,0x0,8,");
    assert_null(strstr(parents, "child's"));
    assert_contains(childs, "child's");
    assert_contains(childs, "/libc.so.6,");
    assert_contains(childs, test_format("jitscope-thread,%d\n", child));
    assert_int_equal(count_parts(childs, "jitscope-thread,"), 1);
}

static pthread_barrier_t steps;

static int wait_inside_the_loader(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)info, (void)size, (void)user;
    pthread_barrier_wait(&steps);
    pthread_barrier_wait(&steps);
    return 1;
}

static void *hold_the_loaders_lock(void *unused)
{
    dl_iterate_phdr(wait_inside_the_loader, NULL);
    return unused;
}

static bool holds_the_loader_at_fork;
static pthread_t holder;

/* Registered before jitscope's fork handlers, so it runs after them. */
static void before_fork(void)
{
    if (holds_the_loader_at_fork && !pthread_create(&holder, NULL, hold_the_loaders_lock, NULL))
        pthread_barrier_wait(&steps);
}

static void a_fork_finishes_while_another_thread_is_in_the_loader(void **state)
{
    (void)state;
    if (test_is_under_qemu() || SIGNALS_ARE_DELAYED)
        skip_because("the child of a threaded process cannot start a thread here");
    jts_runtime *runtime = start_logging(JTS_CLOCK_CPU);
    pthread_barrier_init(&steps, NULL, 2);
    holds_the_loader_at_fork = true;
    const pid_t child = fork_quietly();
    if (!child) {
        burn_cpu_us(50000);
        _exit(jts_runtime_destroy(runtime) != JTS_OK);
    }
    holds_the_loader_at_fork = false;
    pthread_barrier_wait(&steps);
    pthread_join(holder, NULL);
    assert_int_equal(wait_for(child), 0);
    assert_complete(take_log((unsigned)child));
    assert_complete(finish_logging(runtime));
}

static void *burn_for_ever(void *runtime)
{
    jts_thread_attach(runtime, NULL);
    for (;;)
        burn_cpu_us(1000);
    return NULL;
}

static void exit_in_mid_run_finishes_the_log(void **state)
{
    (void)state;
    const pid_t child = fork_quietly();
    if (!child) {
        pthread_t other;
        pthread_create(&other, NULL, burn_for_ever, start_logging(JTS_CLOCK_CPU));
        pthread_detach(other);
        burn_cpu_us(30000);
        exit(5);
    }
    assert_int_equal(wait_for(child), 5);
    const char *log = take_log((unsigned)child);
    assert_complete(log);
    assert_contains(log, "\ntick,");
}

static void the_program_after_an_exec_is_left_alone(void **state)
{
    (void)state;
    for (jts_clock clock = JTS_CLOCK_CPU; clock <= JTS_CLOCK_WALL; clock++) {
        const pid_t child = fork_quietly();
        if (!child) {
            start_logging(clock);
            burn_cpu_us(5000);
            execl("/bin/sh", "sh", "-c",
                  "i=0; while [ $i -lt 9999 ]; do i=$((i+1)); done;"
                  "! ls -l /proc/$$/fd | grep -e jitscope- -e perf_event",
                  NULL);
            _exit(1);
        }
        assert_int_equal(wait_for(child), 0);
        assert_contains(take_log((unsigned)child), ",early,");
    }
}

static void a_killed_process_leaves_its_ticks_and_no_end(void **state)
{
    (void)state;
    const pid_t child = fork_quietly();
    if (!child) {
        start_logging(JTS_CLOCK_CPU);
        do
            burn_cpu_us(10000);
        while (!strstr(test_read(log_path((unsigned)getpid()), NULL), "\ntick,"));
        raise(SIGKILL);
    }
    assert_int_equal(wait_for(child), 128 + SIGKILL);
    const char *log = take_log((unsigned)child);
    assert_contains(log, ",early,");
    assert_null(strstr(log, "profiler,end"));
}

static void a_flush_before_a_sudden_exit_keeps_every_tick(void **state)
{
    (void)state;
    const pid_t child = fork_quietly();
    if (!child) {
        jts_runtime *runtime = start_logging(JTS_CLOCK_NONE);
        for (int i = 0; i < 7; i++)
            jts_thread_add_tick(thread);
        _exit(jts_sampler_flush(runtime));
    }
    assert_int_equal(wait_for(child), JTS_OK);
    assert_int_equal(count_parts(take_log((unsigned)child), "\ntick,"), 7);
    assert_fails(jts_sampler_flush(NULL), JTS_ERR_ARGUMENT, "NULL");
}

static void code_is_logged_while_no_thread_is_attached(void **state)
{
    (void)state;
    enum { EVENTS = 6000 };
    jts_runtime *runtime = start_logging(JTS_CLOCK_CPU);
    jts_thread_detach(runtime);
    for (unsigned i = 0; i < EVENTS; i++)
        assert_ok(
            jts_code_added(runtime, &(jts_code){.name = "f", .address = 0x2000 + i, .size = 1}));
    assert_contains(test_read(log_path((unsigned)getpid()), NULL), ",0x2000,1,f,");
    assert_int_equal(count_parts(finish_logging(runtime), "\ncode-creation,"), EVENTS + 1);
}

static void a_start_that_fails_leaves_no_log(void **state)
{
    (void)state;
    jts_runtime *runtime;
    const jts_runtime_options options = {.directory = test_folder(), .signal = SIGKILL};
    assert_ok(jts_runtime_create(&options, &runtime));
    assert_fails(jts_runtime_enable(runtime, "prof"), JTS_ERR_SYSTEM, "signal 9");
    assert_int_not_equal(access(log_path((unsigned)getpid()), F_OK), 0);
    assert_ok(jts_runtime_destroy(runtime));
}

static void a_file_that_cannot_grow_is_reported_and_the_program_runs_on(void **state)
{
    (void)state;
    enum { MOST_BYTES = 5000 };
    jts_runtime *runtime = start_logging(JTS_CLOCK_NONE);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MOST_BYTES, before.rlim_max});
    for (int i = 0; i < 500; i++)
        jts_thread_add_tick(thread);
    jts_stream_drain(runtime, NULL, NULL);
    setrlimit(RLIMIT_FSIZE, &before);
    jts_thread_add_tick(thread);
    assert_fails(jts_runtime_destroy(runtime), JTS_ERR_SYSTEM, ".log: File too large");
    const char *log = take_log((unsigned)getpid());
    assert_int_equal(strlen(log), MOST_BYTES);
    assert_contains(log, "\ntick,");
}

/* As a daemon does that closes every descriptor. */
static void a_file_that_takes_the_logs_descriptor_is_not_written_to(void **state)
{
    (void)state;
    const int hosts = open(test_path("host's"), O_WRONLY | O_CREAT, 0600);
    const int logs = dup(hosts);
    close(logs);
    jts_runtime *runtime = start_logging(JTS_CLOCK_NONE);
    jts_stream_drain(runtime, NULL, NULL);
    assert_int_equal(dup2(hosts, logs), logs);
    jts_thread_add_tick(thread);
    assert_fails(jts_runtime_destroy(runtime), JTS_ERR_SYSTEM, ".log: Bad file descriptor");
    assert_string_equal(test_read(test_path("host's"), NULL), "");
    assert_int_equal(close(logs), 0);
    close(hosts);
    assert_contains(take_log((unsigned)getpid()), ",early,");
}

static size_t resident_bytes(void)
{
    size_t pages = 0;
    assert_int_equal(sscanf(test_read("/proc/self/statm", NULL), "%*u %zu", &pages), 1);
    return pages * (size_t)getpagesize();
}

static void churn(jts_runtime *runtime, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        assert_ok(jts_code_added(runtime,
                                 &(jts_code){.name = "f", .address = 0x2000 + i % 64, .size = 1}));
        if (!test_is_under_qemu() || i % 8 == 0) /* an emulated walk is slow */
            jts_thread_add_tick(thread);
        if (i % 500 == 0)
            jts_stream_drain(runtime, NULL, NULL);
    }
}

static void memory_stays_flat_over_a_long_run(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("a sanitizer keeps memory of its own");
#endif
    jts_runtime *runtime = start_logging(JTS_CLOCK_CPU);
    assert_ok(jts_sampler_configure(runtime, NULL));
    churn(runtime, 10000);
    const size_t before = resident_bytes();
    churn(runtime, test_is_under_qemu() ? 30000 : 200000);
    assert_in_range(resident_bytes(), 0, before + (1 << 20));
    assert_ok(jts_runtime_destroy(runtime));
    assert_int_equal(remove(log_path((unsigned)getpid())), 0);
}

int main(void)
{
    test_folder(); /* before any fork, so that children share it */
    pthread_atfork(before_fork, NULL, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_of_the_code_is_written),
        cmocka_unit_test(any_name_makes_one_record),
        cmocka_unit_test(a_deep_stack_keeps_255_callers_and_is_marked),
        cmocka_unit_test(a_library_loaded_later_is_listed_once),
        cmocka_unit_test(a_symlink_in_the_logs_place_is_left_alone),
        cmocka_unit_test(a_large_process_forks_and_the_child_gets_its_own_log),
        cmocka_unit_test(a_fork_finishes_while_another_thread_is_in_the_loader),
        cmocka_unit_test(exit_in_mid_run_finishes_the_log),
        cmocka_unit_test(the_program_after_an_exec_is_left_alone),
        cmocka_unit_test(a_killed_process_leaves_its_ticks_and_no_end),
        cmocka_unit_test(a_flush_before_a_sudden_exit_keeps_every_tick),
        cmocka_unit_test(code_is_logged_while_no_thread_is_attached),
        cmocka_unit_test(a_start_that_fails_leaves_no_log),
        cmocka_unit_test(a_file_that_cannot_grow_is_reported_and_the_program_runs_on),
        cmocka_unit_test(a_file_that_takes_the_logs_descriptor_is_not_written_to),
        cmocka_unit_test(memory_stays_flat_over_a_long_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
