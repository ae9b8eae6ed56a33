/* The tinyvm command, and what each word of JITSCOPE gives its user. */
#include "fixture.h"

#include <unistd.h>

#define SAMPLE(name) "'" TEST_SOURCE_DIR "/examples/tinyvm/programs/" name ".tiny'"

/* Runs on test_machine()'s ISA, and leaves its pid in the file "pid". */
static test_result run_tinyvm(const char *features, const char *arguments)
{
    const char *target = test_is_simulated() ? test_format("--target %s", tested_isa()->name) : "";
    return test_run("rm -f jit*; JITSCOPE=%s " TEST_PROGRAM("tinyvm") " %s %s & "
                                                                      "printf %%s $! >pid; wait $!",
                    features, target, arguments);
}

static void assert_prints(test_result ran, const char *expected)
{
    assert_string_equal(ran.err, "");
    assert_string_equal(ran.out, expected);
    assert_int_equal(ran.status, 0);
}

static const char *write_program(const char *source)
{
    test_write(test_path("program.tiny"), source, strlen(source));
    return "program.tiny";
}

static const char *report(const char *arguments)
{
    test_result ran = test_run(TEST_PROGRAM("jitscope") " report %s", arguments);
    assert_int_equal(ran.status, 0);
    return ran.out;
}

/* The first number of the first row after `section` that holds `name`. */
static unsigned long row_count(const char *text, const char *section, const char *name)
{
    assert_contains(text, section);
    const char *start = strstr(text, section);
    assert_contains(start, name);
    const char *row = strstr(start, name);
    while (row > text && row[-1] != '\n')
        row--;
    return strtoul(row, NULL, 10);
}

static void mistakes_get_a_message_and_a_failing_status(void **state)
{
    test_result ran = run_tinyvm("", write_program("fn main() {\n print(1);\n print(1 / 0);\n}"));
    assert_string_equal(ran.out, "1\n");
    assert_string_equal(ran.err, "tinyvm: program.tiny:3: division by zero\n");
    assert_int_equal(ran.status, 1);

    assert_contains(run_tinyvm("", "absent.tiny").err, "absent.tiny: No such file");
    assert_contains(run_tinyvm("", "--target mips program.tiny").err, "arm64");
    assert_int_equal(run_tinyvm("", "--tier fastest program.tiny").status, 2);
}

static void a_runtime_call_is_credited_with_the_time_two_functions_below_it(void **state)
{
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer holds back the timer's signal in a loop that calls nothing");
#endif
    const char *file = write_program("fn work() { return burn(60000); }\nfn main() { work(); }");
    assert_prints(run_tinyvm("prof", file), "");
    const char *text = report("jitscope-*.log");
    unsigned long ticks = strtoul(strstr(text, ", (") + 3, NULL, 10);
    unsigned long credited = row_count(text, "[Native entry points]", "builtin_burn");
    assert_true(credited >= 10 && credited > ticks / 2);
    assert_true(row_count(text, "[Bottom up", "work program.tiny:1") > credited * 3 / 4);
    /* A guest's sample ends at its call to the host. */
    if (!test_is_simulated())
        assert_true(row_count(text, "[Native code]", "burn_round") > credited * 3 / 4);
}

static void time_in_the_collector_shows_as_gc(void **state)
{
    /* Writing code is far cheaper on a simulator, which swaps no pages. */
    const char *source = test_format("fn main() { let i = %d; while i { collect(); i = i - 1; } }",
                                     test_is_simulated() ? 200 : 30);
    for (int i = 0; i < 60; i++)
        source = test_format("%s fn f%d() {}", source, i);
    assert_prints(run_tinyvm("prof", write_program(source)), "");
    assert_true(row_count(report("jitscope-*.log"), "[Summary]", "GC") > 0);
}

static jts_thread *ticking_thread;
static volatile int32_t ticks_added;

__attribute__((noinline)) static void add_tick(void)
{
    jts_thread_add_tick(ticking_thread);
    ticks_added++;
}

__attribute__((noinline)) static int32_t add_ticks(int32_t count)
{
    for (ticks_added = 0; ticks_added < count;)
        add_tick();
    return ticks_added;
}

static int32_t ticking_runtime_call(tinyvm *vm, int32_t count, int32_t unused)
{
    return add_ticks(count) + 1;
}

static void every_tick_below_a_runtime_call_is_credited_to_it(void **state)
{
    for (size_t t = 0; t < COUNT(both_tiers); t++) {
        test_run("rm -f jitscope-*");
        jts_runtime *runtime = test_runtime(NULL);
        assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = JTS_CLOCK_NONE}));
        assert_ok(jts_runtime_enable(runtime, "prof"));
        assert_ok(jts_thread_attach(runtime, &ticking_thread));
        tinyvm *vm = load_program(runtime, both_tiers[t], ticking_runtime_call,
                                  "fn work(n) { return probe(n); }\n"
                                  "fn main() { return work(20) + apply(work, 5); }");
        assert_int_equal(run_function(vm, "main"), 27);
        finish(vm, runtime);
        const char *text = report("jitscope-*.log");
        assert_contains(text, "(25 ticks, 0 unaccounted");
        assert_int_equal(row_count(text, "[Native entry points]", "ticking_runtime_call"), 25);
    }
}

static void calls_are_counted_and_traced_across_tiers_and_moves(void **state)
{
    static const char *const features[] = {"count", "trace"};
    for (size_t i = 0; i < COUNT(features); i++) {
        assert_prints(run_tinyvm(features[i], SAMPLE("moving")), "55\n");
        const char *text = report("jitscope-*.trace");
        assert_int_equal(row_count(text, "[Functions]", "^main"), 1);
        assert_int_equal(row_count(text, "[Functions]", "^sum"), 4);
        assert_int_equal(row_count(text, "[Functions]", "*sum"), 7);
    }
}

static void outside_tools_are_told_of_both_tiers(void **state)
{
    assert_prints(run_tinyvm("perfmap,jitdump,gdb", SAMPLE("squares")), "9801\n9801\n");
    const char *map_path = test_format("/tmp/perf-%s.map", test_read(test_path("pid"), NULL));
    const char *map = test_read(map_path, NULL);
    unlink(map_path);
    assert_contains(map, "bar");
    assert_contains(map, "foo");
    assert_contains(strstr(map, "foo") + 1, "foo");
    assert_string_equal(test_run("grep -ao foo jit-*.dump").out, "foo\nfoo\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_get_a_message_and_a_failing_status),
        cmocka_unit_test(a_runtime_call_is_credited_with_the_time_two_functions_below_it),
        cmocka_unit_test(every_tick_below_a_runtime_call_is_credited_to_it),
        cmocka_unit_test(time_in_the_collector_shows_as_gc),
        cmocka_unit_test(calls_are_counted_and_traced_across_tiers_and_moves),
        cmocka_unit_test(outside_tools_are_told_of_both_tiers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
