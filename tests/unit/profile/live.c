/* Named profiles. Most ticks are added by hand, inside made-up bytecode, so that counts are exact.
 */
#include "fixture.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CODE_SIZE = 0x40, CODE_A = 0x1000, CODE_B = 0x2000 };

static size_t report_frame(jts_interpreter_frame *frames, size_t limit, void *user)
{
    if (limit)
        frames[0] = *(const jts_interpreter_frame *)user;
    return limit > 0;
}

__attribute__((noinline)) static void tick_at(jts_thread *thread, jts_addr pc, int count)
{
    jts_interpreter_frame frame = {.pc = pc};
    frame.position = jts_thread_position(thread, &frame);
    jts_thread_set_interpreter(thread, report_frame, &frame);
    while (count--)
        jts_thread_add_tick(thread);
    jts_thread_set_interpreter(thread, NULL, NULL);
}

static jts_status add_code(jts_runtime *runtime, const char *name, jts_addr address)
{
    const jts_code code = {.name = name, .address = address, .size = CODE_SIZE};
    return jts_code_added(runtime, &code);
}

/* With the functions "a" and "b", and no timer. */
static jts_runtime *manual_runtime(jts_thread **thread)
{
    jts_runtime *runtime = test_runtime(NULL);
    assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = JTS_CLOCK_NONE}));
    assert_ok(jts_thread_attach(runtime, thread));
    assert_ok(add_code(runtime, "a", CODE_A));
    assert_ok(add_code(runtime, "b", CODE_B));
    return runtime;
}

static jts_profile *stop(jts_runtime *runtime, const char *title)
{
    jts_profile *profile;
    assert_ok(jts_profiler_stop(runtime, title, JTS_TOKEN_NONE, &profile));
    return profile;
}

static void finish(jts_runtime *runtime, jts_profile *profile)
{
    jts_profile_release(profile);
    assert_int_equal(jts_profiler_held(runtime), 0);
    assert_ok(jts_runtime_destroy(runtime));
}

static void overlapping_profiles_hold_only_their_own_ticks(void **state)
{
    (void)state;
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    tick_at(thread, CODE_A, 1);
    assert_false(jts_profiler_is_running(runtime));
    assert_ok(jts_profiler_start(runtime, "first", NULL));
    tick_at(thread, CODE_A, 2);
    assert_ok(jts_profiler_start(runtime, "second", &(jts_profile_options){.without_samples = 1}));
    assert_fails(jts_profiler_start(runtime, "first", NULL), JTS_ERR_BUSY, "'first'");
    assert_fails(jts_profiler_stop(runtime, "third", 0, NULL), JTS_ERR_NOT_FOUND, "'third'");
    tick_at(thread, CODE_B, 4);
    jts_profile *first = stop(runtime, "first");
    assert_true(jts_profiler_is_running(runtime));
    tick_at(thread, CODE_B, 8);
    jts_profile *second = stop(runtime, "second");
    assert_false(jts_profiler_is_running(runtime));

    assert_int_equal(path_weight(first, "a").self, 2);
    assert_int_equal(path_weight(first, "b").self, 4);
    assert_int_equal(first->data.sample_count, 6);
    assert_int_equal(first->data.samples[0].thread, gettid());
    require(first->data.samples[0].time_ns >= first->data.summary.start_ns);
    require(first->data.samples[5].time_ns <= first->data.summary.end_ns);
    assert_int_equal(second->data.nodes[0].weight.total, 12);
    assert_int_equal(second->data.sample_count, 0);
    jts_profile_release(first);
    finish(runtime, second);
}

static void finished_profiles_are_listed_and_outlive_their_deletion(void **state)
{
    (void)state;
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    for (int ticks = 1; ticks <= 3; ticks++) {
        assert_ok(jts_profiler_start(runtime, "same", NULL));
        tick_at(thread, CODE_A, ticks);
        assert_ok(jts_profiler_stop(runtime, "same", JTS_TOKEN_NONE, NULL));
    }
    assert_int_equal(jts_profiler_count(runtime), 3);
    assert_int_equal(jts_profiler_held(runtime), 0);
    jts_profile *second;
    jts_profile *third;
    jts_profile *missing;
    assert_ok(jts_profiler_find(runtime, 2, JTS_TOKEN_NONE, &second));
    assert_ok(jts_profiler_delete(runtime, 2));
    assert_ok(jts_profiler_get(runtime, 1, TOKEN_OURS, &third));
    assert_int_equal(third->data.summary.id, 3);
    assert_fails(jts_profiler_get(runtime, 2, 0, &missing), JTS_ERR_NOT_FOUND, "index 2");
    assert_fails(jts_profiler_find(runtime, 2, 0, &missing), JTS_ERR_NOT_FOUND, "id 2");
    assert_fails(jts_profiler_delete(runtime, 2), JTS_ERR_NOT_FOUND, "id 2");
    assert_fails(jts_profiler_start(runtime, NULL, NULL), JTS_ERR_ARGUMENT, "title");

    jts_profiler_delete_all(runtime);
    assert_int_equal(jts_profiler_count(runtime), 0);
    assert_int_equal(jts_profiler_held(runtime), 2);
    jts_profile_release(third);
    assert_int_equal(jts_profiler_held(runtime), 1);
    assert_ok(jts_profiler_start(runtime, "never stopped", NULL));
    assert_ok(jts_runtime_destroy(runtime));
    assert_int_equal(path_weight(second, "a").self, 2);
    jts_profile_release(second);
}

static void a_fetch_with_a_token_hides_other_origins(void **state)
{
    (void)state;
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    const jts_code code = {.name = "secret", .address = CODE_B, .size = 1, .token = TOKEN_THEIRS};
    assert_ok(jts_code_added(runtime, &code));
    assert_ok(jts_profiler_start(runtime, "", NULL));
    tick_at(thread, CODE_B, 5);
    jts_profile *profile;
    assert_ok(jts_profiler_stop(runtime, "", TOKEN_OURS, &profile));
    assert_int_equal(path_weight(profile, "secret").total, 0);
    assert_int_equal(profile->data.nodes[0].weight.total, 5);
    jts_profile_release(profile);
    assert_ok(jts_profiler_get(runtime, 0, TOKEN_THEIRS, &profile));
    assert_int_equal(path_weight(profile, "secret").total, 5);
    finish(runtime, profile);
}

static void shared_code_hides_what_it_inlined_of_another_origin(void **state)
{
    (void)state;
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    jts_recording *recording;
    assert_ok(jts_recording_start(runtime, NULL, &recording));
    assert_ok(jts_recording_enter(recording, 4,
                                  &(jts_inlined_call){.name = "secret", .token = TOKEN_THEIRS}));
    assert_ok(jts_recording_enter(recording, 4, &(jts_inlined_call){.name = "helper"}));
    assert_ok(jts_recording_add(recording, 4, 77));
    assert_ok(jts_recording_leave(recording, 8));
    assert_ok(jts_recording_leave(recording, 8));
    assert_ok(
        jts_recording_end(recording, &(jts_code){.name = "each", .address = CODE_B, .size = 12}));
    assert_ok(jts_profiler_start(runtime, "", NULL));
    tick_at(thread, CODE_B + 5, 3);
    jts_profile *profile;
    assert_ok(jts_profiler_stop(runtime, "", TOKEN_OURS, &profile));
    assert_int_equal(path_weight(profile, "each").self, 3);
    assert_int_equal(profile->data.line_count, 0);
    jts_profile_release(profile);
    assert_ok(jts_profiler_get(runtime, 0, TOKEN_THEIRS, &profile));
    assert_int_equal(path_weight(profile, "each;secret;helper").self, 3);
    finish(runtime, profile);
}

__attribute__((noinline)) static void unexported_function(jts_thread *thread)
{
    jts_thread_add_tick(thread);
    __asm__ volatile(""); /* not a tail call */
}

static void states_callbacks_and_native_functions_get_their_names(void **state)
{
    (void)state;
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    const jts_code callback = {
        .name = "print", .address = 0x3000, .size = 1, .kind = JTS_CODE_CALLBACK};
    assert_ok(jts_code_added(runtime, &callback));
    assert_ok(jts_profiler_start(runtime, "", NULL));
    unexported_function(thread);
    jts_thread_set_callback(thread, callback.address);
    for (jts_vm_state vm = JTS_STATE_GC; vm <= JTS_STATE_OTHER; vm++) {
        jts_thread_set_state(thread, vm);
        tick_at(thread, CODE_A, 1);
    }
    jts_profile *profile = stop(runtime, "");
    assert_int_equal(path_weight(profile, "unexported_function").self, 1);
    assert_int_equal(path_weight(profile, "^(garbage collector)").self, 1);
    assert_int_equal(path_weight(profile, "^(program)").self, 2);
    assert_int_equal(path_weight(profile, "^(idle)").self, 1);
    assert_int_equal(path_weight(profile, "print").self, 1);
    finish(runtime, profile);
}

/* ThreadSanitizer holds signals back until a call that it watches, as it does this one. */
static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void spin_for_a_tenth_of_a_second(void)
{
    for (const double end = cpu_seconds() + 0.1; cpu_seconds() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static void timed_ticks_add_up_to_the_time_used(void **state)
{
    (void)state;
    jts_runtime *runtime = test_runtime(NULL);
    assert_ok(jts_profiler_start(runtime, "", NULL));
    spin_for_a_tenth_of_a_second();
    jts_profile *profile = stop(runtime, "");
    const uint64_t ticks = profile->data.nodes[0].weight.total;
    assert_in_range(ticks * profile->data.summary.interval_ns / 1000000, 40, 250);
    require(path_weight(profile, "spin_for_a_tenth_of_a_second").total > 0);
    finish(runtime, profile);
}

static void the_log_and_a_profile_see_the_same_ticks(void **state)
{
    (void)state;
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    assert_ok(jts_profiler_start(runtime, "", NULL));
    assert_ok(jts_runtime_enable(runtime, "prof"));
    tick_at(thread, CODE_A, 7);
    jts_profile *profile = stop(runtime, "");
    tick_at(thread, CODE_A, 2);
    assert_int_equal(path_weight(profile, "a").self, 7);
    finish(runtime, profile);
    assert_string_equal(test_run("grep -c ^tick, jitscope-*.log; rm jitscope-*.log").out, "9\n");
}

enum { WORKERS = 8, ROUNDS = 25 };

typedef struct worker {
    jts_runtime *runtime;
    pthread_t handle;
    char old_name[8];
    char new_name[8];
    jts_addr home;
    bool failed;
} worker;

static void *compile_and_run(void *user)
{
    worker *self = user;
    jts_runtime *runtime = self->runtime;
    const jts_addr home = self->home;
    const jts_addr away = home + CODE_SIZE;
    jts_thread *thread = NULL;
    self->failed = jts_thread_attach(runtime, &thread) != JTS_OK;
    for (int round = 0; round < ROUNDS && !self->failed; round++) {
        self->failed |= add_code(runtime, self->old_name, home) != JTS_OK;
        tick_at(thread, home, 1);
        self->failed |= jts_code_removed(runtime, home) != JTS_OK;
        tick_at(thread, home, 1); /* nobody's */
        self->failed |= add_code(runtime, self->new_name, home) != JTS_OK;
        tick_at(thread, home, 2);
        self->failed |= jts_code_moved(runtime, home, away) != JTS_OK;
        tick_at(thread, away, 1);
        tick_at(thread, home, 1); /* nobody's */
        /* Drains the ring, and races with the other threads' starts and stops. */
        self->failed |= jts_profiler_start(runtime, self->old_name, NULL) != JTS_OK;
        self->failed |= jts_profiler_stop(runtime, self->old_name, 0, NULL) != JTS_OK;
    }
    return NULL;
}

static void each_tick_goes_to_the_owner_at_that_moment_on_eight_threads(void **state)
{
    (void)state;
    jts_runtime *runtime = manual_runtime(NULL);
    assert_ok(jts_profiler_start(runtime, "", NULL));
    worker workers[WORKERS];
    for (unsigned i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.runtime = runtime, .home = 0x4000 + i * 2 * CODE_SIZE};
        (void)snprintf(workers[i].old_name, sizeof workers[i].old_name, "old%u", i);
        (void)snprintf(workers[i].new_name, sizeof workers[i].new_name, "new%u", i);
        require(pthread_create(&workers[i].handle, NULL, compile_and_run, &workers[i]) == 0);
    }
    for (size_t i = 0; i < WORKERS; i++)
        require(pthread_join(workers[i].handle, NULL) == 0 && !workers[i].failed);
    jts_profile *profile = stop(runtime, "");
    for (size_t i = 0; i < WORKERS; i++) {
        assert_int_equal(path_weight(profile, workers[i].old_name).self, ROUNDS);
        assert_int_equal(path_weight(profile, workers[i].new_name).self, 3 * ROUNDS);
    }
    assert_int_equal(path_weight(profile, "(unresolved function)").self, 2 * ROUNDS * WORKERS);
    finish(runtime, profile);
}

__attribute__((noinline)) static void recurse_then_tick(jts_thread *thread, jts_addr depth)
{
    if (depth)
        recurse_then_tick(thread, depth - 1);
    else
        tick_at(thread, CODE_A, 1);
    __asm__ volatile("");
}

static void lost_and_truncated_samples_are_counted_in_their_own_profile(void **state)
{
    (void)state;
    enum { FLOOD = 20000 };
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    assert_ok(jts_profiler_start(runtime, "flood", NULL));
    tick_at(thread, CODE_A, FLOOD);
    assert_ok(jts_profiler_start(runtime, "deep", NULL));
    jts_profile *flood = stop(runtime, "flood");
    recurse_then_tick(thread, JTS_SAMPLE_MAX_FRAMES);
    jts_profile *deep = stop(runtime, "deep");
    assert_int_equal(flood->data.nodes[0].weight.total + flood->data.summary.lost, FLOOD);
    assert_int_equal(deep->data.summary.lost, 0);
    assert_int_equal(deep->data.summary.truncated, 1);
    jts_profile_release(flood);
    finish(runtime, deep);
}

static size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    require(listing);
    size_t count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

/* A mapping, which may be a leaked stack or ring, and a timer each take lines of their file. */
static size_t count_lines(const char *path)
{
    FILE *file = fopen(path, "r");
    size_t count = 0;
    for (int byte; file && (byte = getc(file)) != EOF;)
        count += byte == '\n';
    if (file)
        (void)fclose(file);
    return count;
}

static void cycle(jts_runtime *runtime, jts_thread *thread, int count)
{
    while (count--) {
        assert_ok(jts_profiler_start(runtime, "cycle", NULL));
        if (count % 50 == 0)
            tick_at(thread, CODE_A, 1);
        jts_profile_release(stop(runtime, "cycle"));
        jts_profiler_delete_all(runtime);
    }
}

static void a_thousand_cycles_leak_no_memory_thread_timer_or_descriptor(void **state)
{
    (void)state;
    enum { HEAP_SLACK = 16000, MAPPING_SLACK = 50 }; /* far less than one of either a cycle */
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = JTS_CLOCK_CPU}));
    const size_t descriptors = count_entries("/proc/self/fd");
    const size_t timers = count_lines("/proc/self/timers");
    cycle(runtime, thread, 20);
    const size_t threads = count_entries("/proc/self/task");
    const size_t mappings = count_lines("/proc/self/maps");
    const size_t heap = mallinfo2().uordblks;
    cycle(runtime, thread, 1000);
    assert_in_range(mallinfo2().uordblks, 0, heap + HEAP_SLACK);
    assert_in_range(count_lines("/proc/self/maps"), 0, mappings + MAPPING_SLACK);
    /* A joined thread stays listed for a moment. */
    assert_in_range(count_entries("/proc/self/task"), 0, threads + 1);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    assert_int_equal(count_lines("/proc/self/timers"), timers);
    finish(runtime, NULL);
}

static void a_forked_child_can_finish_the_running_profile(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer allows no new thread in the child of a threaded process");
#endif
    jts_thread *thread;
    jts_runtime *runtime = manual_runtime(&thread);
    assert_ok(jts_profiler_start(runtime, "", NULL));
    const pid_t child = fork();
    tick_at(thread, CODE_B, child ? 1 : 3);
    jts_profile *profile;
    const jts_status stopped = jts_profiler_stop(runtime, "", JTS_TOKEN_NONE, &profile);
    if (!child)
        _exit(stopped == JTS_OK ? (int)path_weight(profile, "b").self : 0);
    assert_ok(stopped);
    int status;
    require(waitpid(child, &status, 0) == child);
    assert_int_equal(status, W_EXITCODE(3, 0));
    assert_int_equal(path_weight(profile, "b").self, 1);
    finish(runtime, profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_profiles_hold_only_their_own_ticks),
        cmocka_unit_test(finished_profiles_are_listed_and_outlive_their_deletion),
        cmocka_unit_test(a_fetch_with_a_token_hides_other_origins),
        cmocka_unit_test(shared_code_hides_what_it_inlined_of_another_origin),
        cmocka_unit_test(states_callbacks_and_native_functions_get_their_names),
        cmocka_unit_test(timed_ticks_add_up_to_the_time_used),
        cmocka_unit_test(the_log_and_a_profile_see_the_same_ticks),
        cmocka_unit_test(each_tick_goes_to_the_owner_at_that_moment_on_eight_threads),
        cmocka_unit_test(lost_and_truncated_samples_are_counted_in_their_own_profile),
        cmocka_unit_test(a_thousand_cycles_leak_no_memory_thread_timer_or_descriptor),
        cmocka_unit_test(a_forked_child_can_finish_the_running_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
