#include "methods.h"

#include "code/state.h"

#include <stdlib.h>

static void the_collector_hears_of_loads_inlining_moves_and_removals(void **state)
{
    test_use_recorder();
    test_in_child(test_report_methods, 0);
    assert_string_equal(test_read(test_path("recording"), NULL),
                        "load 1 'a\n,\"\xc3\xa9' 2000+4 class 0 - file - lines -\n"
                        "load 2 'outer' 1000+20 class 0 - file a.js lines 2:10 12:11 20:12\n"
                        "inline 3 in 2 'middle' 1004+8 class 0 - file b.js lines 2:20 8:21\n"
                        "inline 4 in 3 'inner' 1006+6 class 0 - file c.js lines 6:30\n"
                        "unload 1\n"
                        "unload 2\n"
                        "load 5 'outer' 2000+20 class 0 - file a.js lines 2:10 12:11 20:12\n"
                        "inline 6 in 5 'middle' 2004+8 class 0 - file b.js lines 2:20 8:21\n"
                        "inline 7 in 6 'inner' 2006+6 class 0 - file c.js lines 6:30\n"
                        "load 8 'foo' 3000+9 class 0 - file d.js lines 5:4 9:3\n"
                        "unload 5\n"
                        "shutdown\n");
}

static void do_nothing(void)
{
}

static void fork_with_code(void)
{
    jts_runtime *runtime = test_runtime("vtune");
    assert_ok(jts_code_added(runtime, &(jts_code){"inherited", 0x1000, 4}));
    test_in_child(do_nothing, 0);
    assert_ok(jts_runtime_destroy(runtime));
}

static void a_forked_child_lists_the_code_it_inherited(void **state)
{
    test_use_recorder();
    test_in_child(fork_with_code, 0);
    assert_lines(test_read(test_path("recording"), NULL),
                 "^load 1 'inherited'\n^load 2 'inherited'\n^shutdown\n^shutdown");
}

static void an_absent_collector_is_harmless_and_adds_no_listener(void **state)
{
    const char *const collectors[] = {"", test_path("missing.so"), "libm.so.6"};
    for (size_t i = 0; i < 3; i++) {
        setenv("INTEL_JIT_PROFILER64", collectors[i], 1);
        setenv("INTEL_JIT_PROFILER32", collectors[i], 1);
        jts_runtime *runtime = test_runtime(NULL);
        const size_t listeners = runtime->registry->listeners.count;
        assert_ok(jts_runtime_enable(runtime, "vtune"));
        assert_int_equal(runtime->registry->listeners.count, listeners);
        assert_ok(jts_code_added(runtime, &(jts_code){"f", 0x1000, 4}));
        assert_ok(jts_sink_stop(runtime, JTS_SINK_VTUNE));
        assert_fails(jts_sink_start(runtime, 9), JTS_ERR_ARGUMENT, "no sink 9");
        assert_ok(jts_runtime_destroy(runtime));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_collector_hears_of_loads_inlining_moves_and_removals),
        cmocka_unit_test(a_forked_child_lists_the_code_it_inherited),
        cmocka_unit_test(an_absent_collector_is_harmless_and_adds_no_listener)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
