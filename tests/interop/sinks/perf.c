#include "recipes.h"

#include <string.h>

static bool perf_can_record(void)
{
    return test_run("rm -f jit* perf*; perf record -B --no-bpf-event -e cpu-clock true").status ==
           0;
}

static void the_map_alone_names_the_functions_of_tcc_run(void **state)
{
    if (!perf_can_record())
        skip_because("perf cannot record on this machine");
    const char *report = test_run_recipe("perf, by names alone", 0);
    test_run_script("rm /tmp/perf-$(perf script -F pid | awk 'NR == 1 { print $1 }').map");
    assert_lines(report,
                 "^ +[1-9][0-9]\\.[0-9]+% +\\[\\.\\] (is_safe|partition|strike_multiples)\\b");
}

static void the_jitdump_recipe_gives_names_and_lines(void **state)
{
    if (!perf_can_record())
        skip_because("perf cannot record on this machine");
    assert_lines(test_run_recipe("perf, with lines and moves", 0), " mix +profile.tiny:[456]\\b");
}

static void names_and_lines_are_right_before_and_after_a_move(void **state)
{
    static const char program[] = "fn first(n) {\n"
                                  " while n > 0 { n = n - 1; }\n"
                                  "}\n"
                                  "fn second(n) {\n"
                                  " let unused = n;\n"
                                  " while n > 0 { n = n - 1; }\n"
                                  "}\n"
                                  "fn main() {\n"
                                  " first(50000000); second(50000000); collect();\n"
                                  " first(50000000); second(50000000);\n"
                                  "}\n";
    if (!perf_can_record())
        skip_because("perf cannot record on this machine");
    test_write(test_path("moves.tiny"), program, strlen(program));
    const char *phases = test_run_script(
        "JITSCOPE=jitdump perf record -q --no-bpf-event -k mono -e cpu-clock tinyvm --tier "
        "baseline moves.tiny\n"
        "perf inject --jit -i perf.data -o perf.jit.data\n"
        "perf script -i perf.jit.data -F ip,sym,symoff >samples\n"
        "perf report -i perf.jit.data --stdio --symbols first,second --sort symbol,srcline\n"
        /* Each function, at each address at which it started. */
        "while read -r ip place; do case $place in first+*|second+*)\n"
        "    echo at $((0x$ip - ${place#*+})) ${place%+*};; esac\n"
        "done <samples | uniq\n");
    assert_lines(phases, "[1-9][0-9]\\.[0-9]+% .* first +moves.tiny:2\\b");
    assert_lines(phases, "[1-9][0-9]\\.[0-9]+% .* second +moves.tiny:6\\b");
    assert_lines(phases, "^at .* first$\n^at .* second$\n^at .* first$\n^at .* second$");
    assert_int_equal(test_count(phases, "\nat "), 4);
    const char *before = strstr(phases, "\nat ");
    require(before);
    assert_int_equal(test_count(phases, test_format("%.*s", (int)strcspn(before, "f"), before)), 1);
}

static void dwarf_call_graphs_pass_through_frameless_code(void **state)
{
    if (!perf_can_record())
        skip_because("perf cannot record on this machine");
    const char *stacks = test_run_script(
        "JITSCOPE=jitdump perf record -q --no-bpf-event -k mono -e cpu-clock -F 300 --call-graph "
        "dwarf,8192 --user-callchains "
        "'" TEST_DEBUGGEE "' 4 100000000\n"
        "perf inject --jit -i perf.data -o perf.jit.data\n"
        "perf script -i perf.jit.data --no-inline -F ip,sym | awk '{ printf \"%s \", $2 }'\n");
    assert_lines(stacks, " arrive outer caller ([a-z_]+ )*main ");
}

static void assert_names_all_neighbours(const char *report)
{
    assert_lines(report, "^f$\n^fifth$\n^fourth$\n^go$\n^sixth$\n^third$");
}

#define LIST_SYMBOLS " --stdio --sort symbol | awk '$2 == \"[.]\" { print $3 }' | LC_ALL=C sort\n"

static void the_map_names_functions_of_one_or_two_letters(void **state)
{
    if (!perf_can_record())
        skip_because("perf cannot record on this machine");
    assert_names_all_neighbours(test_run_script(
        "JITSCOPE=perfmap perf record -qB --no-bpf-event -e cpu-clock '" TEST_NEIGHBOURS "' up\n"
        "perf report" LIST_SYMBOLS
        "rm /tmp/perf-$(perf script -F pid | awk 'NR == 1 { print $1 }').map"));
}

static void neighbours_keep_their_own_names_however_they_are_registered(void **state)
{
    static const char *const ways[] = {"up", "down", "batch", "split"};
    if (!perf_can_record())
        skip_because("perf cannot record on this machine");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        assert_names_all_neighbours(test_run_script(test_format(
            "mkdir -p other\n"
            "JITSCOPE=jitdump perf record -qB --no-bpf-event -k mono -e cpu-clock '%s' %s\n"
            "perf inject --jit -i perf.data -o perf.jit.data\n"
            "perf report -i perf.jit.data" LIST_SYMBOLS,
            TEST_NEIGHBOURS, ways[i])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_alone_names_the_functions_of_tcc_run),
        cmocka_unit_test(the_jitdump_recipe_gives_names_and_lines),
        cmocka_unit_test(names_and_lines_are_right_before_and_after_a_move),
        cmocka_unit_test(the_map_names_functions_of_one_or_two_letters),
        cmocka_unit_test(neighbours_keep_their_own_names_however_they_are_registered),
        cmocka_unit_test(dwarf_call_graphs_pass_through_frameless_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
