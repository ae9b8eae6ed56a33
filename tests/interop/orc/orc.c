/* Optimised IR from clang, run by LLVM's ORC JIT. */
#include "support.h"

#include <string.h>

#define RUN TEST_PROGRAM("orc-run") " program.bc"
#define REPORT TEST_PROGRAM("jitscope") " report"

static int compile(void **state)
{
    (void)state;
    return test_run("cp '" TEST_SOURCE_DIR "/tests/interop/orc/program.c' . && clang -O2 -g -c "
                    "-emit-llvm program.c && clang program.bc -o ahead")
        .status;
}

static void a_profile_has_static_and_inlined_functions_with_their_callers(void **state)
{
    (void)state;
    const test_result result = test_run("JITSCOPE=prof " RUN);
    assert_int_equal(result.status, 3);
    assert_string_equal(result.out, test_run("./ahead .").out);
    const char *stacks =
        test_run(REPORT
                 " --format=folded *.log | sed -E 's/ [^;]*program.c[:0-9]*|_\\[.\\]|[*]//g'")
            .out;
    assert_contains(stacks, ";main;outer;inner;mix ");
    assert_null(strstr(stacks, "main;inner"));
}

/* Sends each signal to the running program, waits for it to take effect, and gives the report. */
static const char *trace_with(const char *signals)
{
    const char *report =
        test_run("await() { n=0; until grep -qs $1 $2 || [ $((n += 1)) -gt 1000 ]; do sleep 0.02; "
                 "done; };"
                 "rm -f stop started *.trace; JITSCOPE=trace " RUN
                 " stop >started 2>switched & await . started;"
                 "for state in %s; do kill -USR${state%%=*} $!; await ${state#*=} switched; done;"
                 "touch stop; wait $!; echo status $?; " REPORT " *.trace",
                 signals)
            .out;
    assert_contains(report, "status 3");
    assert_contains(report, " 1000  *before ");
    return report;
}

static void entries_are_switched_while_it_runs(void **state)
{
    (void)state;
    assert_null(strstr(trace_with("2=off"), "after"));
    assert_contains(trace_with("2=off 1=on"), " 1000  *after ");
}

static void gdb_sees_both_llvms_code_and_ours(void **state)
{
    (void)state;
    const char *session =
        test_run(
            "JITSCOPE=gdb gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break inner' -ex run "
            "-ex bt"
            " -ex 'info functions jitscope' -ex 'info scope outer' -ex 'maint info jit' --args " RUN
            " 2>&1")
            .out;
    assert_contains(session, " in outer ");
    assert_contains(session, "Symbol count is");    /* only LLVM's object has variables */
    assert_contains(session, "jitscope hook stub"); /* and only ours has the hook stubs */
}

static void a_program_behaves_as_if_it_were_linked(void **flags)
{
    const test_result result =
        test_run("rm -f *.log *.trace; clang %s -S -emit-llvm '" TEST_SOURCE_DIR
                 "/tests/interop/orc/features.c' && "
                 "JITSCOPE=prof,trace " TEST_PROGRAM("orc-run") " features.ll",
                 (const char *)*flags);
    assert_string_equal(result.err, "");
    assert_string_equal(result.out, "first\nsecond\n3.75 10 20 1 1\ndestroyed\nat exit\nlast\n");
    assert_contains(test_run(REPORT " *.trace").out, " 1  *last");
    /* A static function alone in its section, on a thread of the program's own. */
    assert_contains(
        test_run(REPORT
                 " --format=folded *.log | sed -E 's/ [^;]*features.c[:0-9]*|_\\[.\\]|[*]//g'")
            .out,
        ";worker;apart");
}

static void a_bad_file_is_named(void **state)
{
    (void)state;
    const test_result result = test_run(TEST_PROGRAM("orc-run") " program.c");
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "program.c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_has_static_and_inlined_functions_with_their_callers),
        cmocka_unit_test(entries_are_switched_while_it_runs),
        cmocka_unit_test(gdb_sees_both_llvms_code_and_ours),
        cmocka_unit_test_prestate(a_program_behaves_as_if_it_were_linked, "-O0"),
        cmocka_unit_test_prestate(a_program_behaves_as_if_it_were_linked,
                                  "-O3 -g -fcf-protection -fno-asynchronous-unwind-tables"),
        cmocka_unit_test(a_bad_file_is_named),
    };
    return cmocka_run_group_tests(tests, compile, NULL);
}
