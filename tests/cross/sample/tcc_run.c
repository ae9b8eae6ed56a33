/* A real JIT, from its source file to the report. */
#include "recording.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define TCC_RUN TEST_PROGRAM("tcc-run")
#define PROGRAMS TEST_SOURCE_DIR "/tests/cross/sample/programs/"

static const char *report(const char *options)
{
    const test_result result = test_run(TEST_PROGRAM("jitscope") " report %s *.log", options);
    assert_int_equal(result.status, 0);
    return result.out;
}

/* The ticks of the stacks in folded output that end in `chain`. */
static unsigned ticks_of(const char *folded, const char *chain)
{
    unsigned sum = 0;
    for (const char *at = folded; (at = strstr(at, chain)); at++)
        sum += (unsigned)atoi(at + strlen(chain));
    return sum;
}

/* Returns folded stacks, with bare names. */
static const char *profile_program(const char *name, int interval_us)
{
    const test_result run = test_run("rm -f *.log; JITSCOPE=prof JITSCOPE_INTERVAL_US=%d " TCC_RUN
                                     " '" PROGRAMS "%s' 1200",
                                     interval_us, name);
    assert_string_equal(run.err, "");
    assert_int_equal(run.status, 0);
    report("--format=folded -o folded");
    return test_run("sed 's/ [^;]*\\.c:[0-9:]*//g' folded").out;
}

#define DELAYED_SIGNALS "ThreadSanitizer holds a signal back until its stack has changed"

static void callers_are_right_in_prologues_and_epilogues(void **state)
{
    (void)state;
    if (SIGNALS_ARE_DELAYED)
        skip_because(DELAYED_SIGNALS);
    const char *folded = profile_program("calls.c", 100);
    assert_true(ticks_of(folded, "middle ") > 0);
    assert_int_equal(ticks_of(folded, ";main;middle "), ticks_of(folded, "middle "));
    assert_true(count_parts(folded, "leaf_") > 0);
    assert_int_equal(count_parts(folded, ";main;middle;leaf_"), count_parts(folded, "leaf_"));
}

static void time_goes_60_30_10_to_the_right_functions_and_callers(void **state)
{
    (void)state;
    if (SIGNALS_ARE_DELAYED)
        skip_because(DELAYED_SIGNALS);
    const char *folded = profile_program("shares.c", 500);
    const unsigned sixty = ticks_of(folded, ";main;left;sixty ");
    const unsigned thirty = ticks_of(folded, ";main;right;thirty ");
    const unsigned ten = ticks_of(folded, ";main;right;ten ");
    assert_int_equal(sixty + thirty + ten, ticks_of(folded, "sixty ") +
                                               ticks_of(folded, "thirty ") +
                                               ticks_of(folded, "ten "));
    if (!(sixty > thirty && thirty > ten && ten > 0))
        fail_with("the order is wrong in:\n%s", folded);
    if (has_precise_timer() && !test_is_under_qemu()) {
        assert_in_range(1000 * sixty / (sixty + thirty + ten), 570, 630);
        assert_in_range(1000 * thirty / (sixty + thirty + ten), 270, 330);
        assert_in_range(1000 * ten / (sixty + thirty + ten), 70, 130);
    }
    assert_contains(report(""), "Rate reached: ");
}

static void an_ordinary_program_runs_and_its_thread_is_sampled(void **state)
{
    (void)state;
    const test_result run =
        test_run("rm -f *.log; JITSCOPE=prof " TCC_RUN " '" PROGRAMS "ordinary.c' 'one word'");
    assert_string_equal(run.out, "one word 1.414\nfarewell\n");
    assert_int_equal(run.status, 7);
    if (!SIGNALS_ARE_DELAYED)
        assert_contains(report(""), "%  worker " PROGRAMS "ordinary.c:9:1\n");
}

static void a_forked_child_is_profiled_too(void **state)
{
    (void)state;
    const test_result run = test_run("rm -f *.log; JITSCOPE=prof " TCC_RUN " '" PROGRAMS "forks.c'"
                                     " && for log in *.log; do grep -c ^tick $log; done");
    assert_int_equal(run.status, 0);
    unsigned ticks[3];
    assert_int_equal(sscanf(run.out, "%u %u %u", &ticks[0], &ticks[1], &ticks[2]), 3);
    for (int i = 0; i < 3; i++)
        assert_true(ticks[i] >= (SIGNALS_ARE_DELAYED ? 1U : 8U));
}

static test_result run_habit(const char *habit)
{
    return test_run("rm -f *.log; ulimit -c 0; JITSCOPE=prof timeout -s KILL 30 " TCC_RUN
                    " '" PROGRAMS "habits.c' %s; exit $?",
                    habit);
}

static void assert_habit_is_profiled(const char *habit, int status)
{
    const test_result run = run_habit(habit);
    if (run.status != status)
        fail_with("%s ended with %d: %s", habit, run.status, run.err);
    const char *ticks_after_compiling = test_run("grep -c '^tick,[^,]*,[^,]*,0,0x0,0' *.log").out;
    assert_true(SIGNALS_ARE_DELAYED || atoi(ticks_after_compiling) >= 5);
}

static void a_program_that_ends_suddenly_keeps_its_status_and_profile(void **state)
{
    (void)state;
    if (SIGNALS_ARE_DELAYED)
        skip_because(DELAYED_SIGNALS);
    assert_habit_is_profiled("abort", 128 + SIGABRT);
    assert_habit_is_profiled("_exit", 3);
}

static void the_process_ends_with_its_last_thread(void **state)
{
    (void)state;
    if (SIGNALS_ARE_DELAYED)
        skip_because("ThreadSanitizer's own thread keeps the process alive");

#ifdef __SANITIZE_ADDRESS__
    skip_because("AddressSanitizer trips over the frames that generated code's pthread_exit drops");
#endif
    assert_habit_is_profiled("pthread_exit", 0);
}

static void a_program_may_block_and_reset_every_signal(void **state)
{
    (void)state;
    assert_habit_is_profiled("signals", 0);
}

static void sampling_leaves_floating_point_and_each_threads_storage_alone(void **state)
{
    (void)state;
    assert_habit_is_profiled("threads", 0);
}

static void exit_from_a_handler_that_interrupted_malloc_does_not_hang(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("a sanitizer has its own malloc");
#endif
    assert_habit_is_profiled("alarm", 4);
    assert_int_equal(test_run("grep -q ^profiler,end *.log").status, 0);
}

static void a_log_that_cannot_be_written_is_reported(void **state)
{
    (void)state;
    const test_result run = run_habit("close");
    assert_int_equal(run.status, 0);
    assert_contains(run.err, "cannot write the log: Bad file descriptor");
}

static test_result run_source(const char *source)
{
    test_write(test_path("given.c"), source, strlen(source));
    return test_run("rm -f *.log; " TCC_RUN " given.c a b");
}

static void without_the_variable_it_only_runs_the_program(void **state)
{
    (void)state;
    const test_result run =
        run_source("int puts(const char *); int count;\r\n"
                   "__attribute__((constructor)) static void first(void) { count = 21; }\r\n"
                   "__attribute__((destructor)) static void last(void) { puts(\"last\"); }\r\n"
                   "int main(int argc, char **argv) { puts(argv[0]); return count / argc; }");
    assert_string_equal(run.out, "given.c\nlast\n");
    assert_int_equal(run.status, 7);
    assert_int_not_equal(test_run("ls *.log").status, 0);
}

static void a_byte_order_mark_is_skipped_in_sources_and_headers(void **state)
{
    (void)state;
    static const char header[] = "\xef\xbb\xbf#define TURNS 5\r\n";
    test_write(test_path("my turns.h"), header, strlen(header));
    const test_result run =
        run_source("\xef\xbb\xbf#include \"my turns.h\"\r\n"
                   "int main(void) { int n = TURNS, sum = 0; while (n--) sum += n; return sum; }");
    assert_string_equal(run.err, "");
    assert_int_equal(run.status, 10);
}

static void assert_refused(test_result run, const char *message)
{
    assert_in_range(run.status, 1, 2);
    assert_contains(run.err, message);
}

static void bad_input_gets_a_message_and_a_failing_status(void **state)
{
    (void)state;
    assert_refused(run_source("int main(void) {\n return 1 }"), "given.c:2: error");
    assert_refused(run_source("int absent(void); int main(void) { return absent(); }"), "absent");
    assert_refused(run_source("void other(void) {}"), "no main function");
    assert_refused(test_run(TCC_RUN " missing.c"), "missing.c");
    assert_refused(test_run(TCC_RUN), "usage");
    assert_refused(test_run("JITSCOPE=profile " TCC_RUN " given.c"), "known ones are");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_are_right_in_prologues_and_epilogues),
        cmocka_unit_test(time_goes_60_30_10_to_the_right_functions_and_callers),
        cmocka_unit_test(an_ordinary_program_runs_and_its_thread_is_sampled),
        cmocka_unit_test(a_forked_child_is_profiled_too),
        cmocka_unit_test(a_program_that_ends_suddenly_keeps_its_status_and_profile),
        cmocka_unit_test(the_process_ends_with_its_last_thread),
        cmocka_unit_test(a_program_may_block_and_reset_every_signal),
        cmocka_unit_test(sampling_leaves_floating_point_and_each_threads_storage_alone),
        cmocka_unit_test(exit_from_a_handler_that_interrupted_malloc_does_not_hang),
        cmocka_unit_test(a_log_that_cannot_be_written_is_reported),
        cmocka_unit_test(a_byte_order_mark_is_skipped_in_sources_and_headers),
        cmocka_unit_test(without_the_variable_it_only_runs_the_program),
        cmocka_unit_test(bad_input_gets_a_message_and_a_failing_status)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
