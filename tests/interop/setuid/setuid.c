/* The kernel's own judgement of a privileged process. */
#include "support.h"

#define PROGRAM "./tinyvm squares.tiny"

static void a_setuid_process_ignores_the_variables(void **state)
{
    (void)state;
    test_run("chmod 777 .; cp '" TEST_BIN_DIR "/tinyvm' '" TEST_SOURCE_DIR
             "/examples/tinyvm/programs/squares.tiny' \"$(command -v id)\" .");
    assert_contains(test_run("JITSCOPE=prof " PROGRAM " && ls *.log && rm *.log").out, ".log");
    if (test_run("chown 65534 tinyvm id && chmod u+s tinyvm id && [ $(./id -u) != $(id -u) ]")
            .status)
        skip_because("making a setuid program needs root, and a file system that allows it");
    assert_string_equal(test_run("JITSCOPE=prof " PROGRAM " && ls | grep -c jitscope-").out,
                        "9801\n9801\n0\n");
    assert_int_equal(test_run("JITSCOPE=nonsense JITSCOPE_INTERVAL_US=0 " PROGRAM).status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_setuid_process_ignores_the_variables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
