#include "methods.h"
#include "recipes.h"

#include <stdlib.h>
#include <string.h>

static void the_sink_and_intels_client_give_the_same_recording(void **state)
{
    const char *tools = getenv("JITSCOPE_TOOLS");
    if (!tools || test_run("test -d '%s/ittapi-static'", tools).status)
        skip_because("JITSCOPE_TOOLS does not hold ittapi-static");
    test_use_recorder();
    test_run_script("intel=$JITSCOPE_TOOLS/ittapi-static\n"
                    "'" TEST_COMPILER "' -I\"$intel/include\" -o client "
                    "-x c '" TEST_SOURCE_DIR "/tests/interop/sinks/intel_client.c.in' "
                    "-x none \"$intel/lib/libittnotify.a\" -ldl\n"
                    "./client\n");
    const char *intels = test_read(test_path("recording"), NULL);
    assert_int_equal(test_count(intels, "inline "), 4);

    test_use_recorder();
    test_in_child(test_report_methods, 0);
    assert_string_equal(test_read(test_path("recording"), NULL), intels);
}

static void the_recipe_reaches_the_collector_that_vtune_names(void **state)
{
    static const char stand_in[] =
        "#!/bin/sh\n"
        "while [ \"$1\" != -- ]; do shift; done; shift\n"
        "INTEL_JIT_PROFILER64='" TEST_RECORDER "' RECORDING=recipe exec \"$@\"\n";
    test_write(test_path("vtune"), stand_in, strlen(stand_in));
    test_run_script("chmod +x vtune");
    test_run_recipe("VTune", 0);
    assert_lines(test_read(test_path("recipe"), NULL),
                 "^load .* 'mix' .*profile.tiny lines [0-9]+:2 \n^unload\n 'mix' \n^shutdown$");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_recipe_reaches_the_collector_that_vtune_names),
        cmocka_unit_test(the_sink_and_intels_client_give_the_same_recording)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
