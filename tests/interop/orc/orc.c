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

static void entries_are_switched_on_while_it_runs(void **state)
{
    (void)state;
    const test_result result = test_run(
        "await() { n=0; until [ -s $1 ] || [ $((n += 1)) -gt 1000 ]; do sleep 0.02; done; };"
        "JITSCOPE=trace " RUN " stop >started 2>switched & await started; kill -USR1 $!; await "
        "switched; touch stop; wait $!;"
        "echo status $?; " REPORT " *.trace");
    assert_contains(result.out, "status 3");
    assert_contains(result.out, " 1000  *after ");
    assert_null(strstr(result.out, "before"));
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
    assert_contains(session, "Symbol count is"); /* only LLVM's object has variables */
    assert_contains(session, "jitscope entry");  /* and only ours has the hook stubs */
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
        cmocka_unit_test(entries_are_switched_on_while_it_runs),
        cmocka_unit_test(gdb_sees_both_llvms_code_and_ours),
        cmocka_unit_test(a_bad_file_is_named),
    };
    return cmocka_run_group_tests(tests, compile, NULL);
}
