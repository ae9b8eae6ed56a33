/* Frameless asmjit code in a private convention. */
#include "support.h"

#include <jitscope/report.h>

#include <string.h>

#define RUN TEST_PROGRAM("asmjit-run")
#define JITSCOPE TEST_PROGRAM("jitscope")

static unsigned long collatz_steps(unsigned n)
{
    unsigned long steps = 0;
    for (; n; n--) {
        uint64_t value = n;
        do {
            value = value % 2 ? 3 * value + 1 : value / 2;
            steps++;
        } while (value != 1);
    }
    return steps;
}

static void hooks_see_every_call_and_change_no_result(void **state)
{
    (void)state;
    const unsigned long steps = collatz_steps(1000);
    assert_string_equal(test_run(RUN " 1000").out, test_format("%lu steps\n", steps));
    assert_string_equal(
        test_run(RUN " --hooks 1000").out,
        test_format("%lu steps\n%lu entries, %lu exits\n", steps, steps + 1001, steps + 1001));
    assert_int_equal(test_run(RUN " 1e6").status, 2);
    const char *report = test_run("JITSCOPE=trace " RUN " 1000 && " JITSCOPE " report *.trace").out;
    assert_contains(report, test_format("%lu steps\n", steps));
    assert_contains(report, test_format(" %lu    length ", steps));
}

static void samples_have_whole_stacks_and_lines(void **state)
{
    (void)state;
    assert_int_equal(test_run("JITSCOPE=prof " RUN " --hooks 100000 && mv *.log log").status, 0);
    jts_profile *profile;
    assert_ok(jts_report_read(test_path("log"), NULL, &profile));
    const jts_profile_data *data = jts_profile_get_data(profile);
    unsigned steps_seen = 0;
    for (size_t i = 0; i < data->node_count; i++) {
        const jts_profile_node *caller = &data->nodes[data->nodes[i].parent];
        if (strcmp(data->symbols[data->nodes[i].symbol].name, "step") == 0) {
            assert_string_equal(data->symbols[caller->symbol].name, "length");
            assert_string_equal(data->symbols[data->nodes[caller->parent].symbol].name, "total");
            steps_seen++;
        }
    }
    assert_int_equal(steps_seen, 1);
    require(data->line_count);
    for (size_t i = 0; i < data->line_count; i++) {
        const char *file = data->symbols[data->nodes[data->lines[i].node].symbol].file;
        assert_contains(file, "examples/asmjit/main.cc");
        assert_contains(test_run("sed -n %up '" TEST_SOURCE_DIR "/examples/asmjit/main.cc'",
                                 data->lines[i].line)
                            .out,
                        "__LINE__");
    }
    jts_profile_release(profile);
}

static void the_adapter_passes_the_conformance_kit(void **state)
{
    (void)state;
    const test_result result =
        test_run(JITSCOPE " check --target x64 --port '" TEST_BIN_DIR "/asmjit-port.so'");
    if (result.status)
        fail_with("%s%s", result.out, result.err);
    assert_contains(result.out, "exit-pairing          pass");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hooks_see_every_call_and_change_no_result),
        cmocka_unit_test(samples_have_whole_stacks_and_lines),
        cmocka_unit_test(the_adapter_passes_the_conformance_kit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
