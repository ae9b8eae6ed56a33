/* gdb-multiarch, against qemu's stub on a socket in the test's folder. */
#include "outputs.h"

#include <string.h>

static const char *debug(const char *program, const char *arguments, const char *commands)
{
    const test_result result =
        test_run("rm -f socket; JITSCOPE=gdb %s -g socket '%s' %s & qemu=$!\n"
                 "while [ ! -S socket ] && kill -0 $qemu; do sleep 0.05; done; sleep 0.1\n"
                 "gdb-multiarch -nx -batch -ex 'set sysroot /' -ex 'set breakpoint pending on' "
                 "-ex 'target remote socket' %s '%s' 2>&1 || kill -KILL $qemu; wait $qemu",
                 TEST_EMULATOR, program, arguments, commands, program);
    return result.out;
}

static void it_stops_in_tinyvm_by_name_and_prints_the_backtrace(void **state)
{
    test_write(test_path("calls.tiny"), TEST_TINYVM_PROGRAM, strlen(TEST_TINYVM_PROGRAM));
    assert_lines(debug(TEST_BIN_DIR "/tinyvm", "--tier optimized calls.tiny",
                       "-ex 'break leaf' -ex continue -ex backtrace -ex continue"),
                 TEST_TINYVM_BACKTRACE "\nexited normally");
}

static void it_stops_in_thumb_code_and_unwinds_through_inlined_calls(void **state)
{
    assert_lines(debug(TEST_DEBUGGEE, "4",
                       "-ex 'break outer' -ex continue -ex 'break arrive' -ex continue "
                       "-ex backtrace -ex continue"),
                 "^Breakpoint 1, \n" TEST_DEBUGGEE_BACKTRACE "\nexited normally");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_stops_in_tinyvm_by_name_and_prints_the_backtrace),
        cmocka_unit_test(it_stops_in_thumb_code_and_unwinds_through_inlined_calls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
