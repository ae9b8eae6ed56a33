#include "recipes.h"

#include <string.h>

static const char *debug(const char *commands, const char *program)
{
    const char *output = test_run_script(test_format(
        "JITSCOPE=gdb gdb -nx -batch -ex 'set breakpoint pending on' %s %s", commands, program));
    if (strstr(output, "JITed") || strstr(output, "BFD") || strstr(output, "Dwarf Error"))
        fail_with("GDB complains: %s", output);
    return output;
}

static void the_recipes_print_backtraces_live_and_from_a_core(void **state)
{
    assert_lines(test_run_recipe("GDB", 0),
                 "^#0 .*mix \\(\\) at .*profile.tiny:[23]$\n"
                 "^#1 .* in_generated_code \\(\\) at .*profile.tiny:14$\n builtin_apply \\(\n"
                 " main \\(\\) at .*profile.tiny:28$\n main \\(.*main.c:");
    assert_lines(test_run_recipe("GDB", 1),
                 "^Saved corefile\n^#0 .*builtin_burn\n in_c \\(\\) at .*profile.tiny:21$\n"
                 " main \\(\\) at .*profile.tiny:28$\n main \\(.*main.c:");
}

static void breakpoints_follow_frameless_code_that_has_moved(void **state)
{
    test_write(test_path("calls.tiny"), TEST_TINYVM_PROGRAM, strlen(TEST_TINYVM_PROGRAM));
    assert_lines(debug("-ex 'break leaf' -ex run -ex backtrace -ex continue",
                       "--args tinyvm --tier optimized calls.tiny"),
                 TEST_TINYVM_BACKTRACE "\n^7$\nexited normally");
    assert_lines(debug("-ex 'break calls.tiny:9' -ex run -ex continue",
                       "--args tinyvm --tier baseline calls.tiny"),
                 "^Breakpoint 1, outer \\(\\) at calls.tiny:9$\n^7$\nexited normally");
}

static void merged_objects_keep_breakpoints_and_forget_removed_code(void **state)
{
    static const char questions[] = "-ex backtrace -ex 'info line other7' -ex 'info line other8' "
                                    "-ex 'info functions ^other[6-9]$'";
    static const char answers[] = TEST_DEBUGGEE_BACKTRACE
        "\n^Line 8 of \"other.js\"\n^Line 9 of \"other.js\"\n^8:.*other7\n^9:.*other8";
    const char *live =
        debug(test_format("-ex 'break inner' -ex 'break arrive' -ex run -ex continue "
                          "%s -ex 'generate-core-file core' -ex continue",
                          questions),
              "--args '" TEST_DEBUGGEE "' 150");
    const char *core = debug(questions, "'" TEST_DEBUGGEE "' core");
    assert_lines(live, test_format("^Breakpoint 1, .*inner\n%s\n^result 42$", answers));
    assert_lines(core, answers);
    require(!strstr(live, "other6") && !strstr(core, "other6") && !strstr(core, "other9"));
}

static void removed_code_has_no_breakpoint_left_in_it(void **state)
{
    assert_lines(debug("-ex 'break other3' -ex run", "--args '" TEST_DEBUGGEE "' 4"),
                 "^result 42$");
}

static void llvm_and_jitscope_are_both_visible(void **state)
{
    static const char *const programs[] = {"test-llvm-linked", "test-llvm-opened"};
    for (size_t i = 0; i < 2; i++)
        assert_lines(debug("--readnever -ex 'break ours' -ex 'break theirs' -ex run -ex continue "
                           "-ex backtrace -ex continue",
                           test_format("--args '%s/%s' '%s/libtest-llvm-jit.so'", TEST_FOLDER,
                                       programs[i], TEST_FOLDER)),
                     "^Breakpoint 1, .*ours\n^Breakpoint 2, .*theirs\n^#1 .* ours \n"
                     "exited normally");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_recipes_print_backtraces_live_and_from_a_core),
        cmocka_unit_test(breakpoints_follow_frameless_code_that_has_moved),
        cmocka_unit_test(merged_objects_keep_breakpoints_and_forget_removed_code),
        cmocka_unit_test(removed_code_has_no_breakpoint_left_in_it),
        cmocka_unit_test(llvm_and_jitscope_are_both_visible)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
