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
        cmocka_unit_test(calls_are_counted_and_traced_across_tiers_and_moves),
        cmocka_unit_test(outside_tools_are_told_of_both_tiers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
