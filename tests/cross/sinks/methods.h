/* Code events for the VTune sink, which the interop test also sends through Intel's client. */
#ifndef TEST_SINK_METHODS_H
#define TEST_SINK_METHODS_H

#include "outputs.h"

static inline void test_report_methods(void)
{
    jts_runtime *runtime = test_runtime("vtune");
    const jts_code nested = test_nested_code(0x1000);
    assert_ok(jts_code_added(runtime, &(jts_code){"a\n,\"\xc3\xa9", 0x2000, 4}));
    assert_ok(jts_code_added(runtime, &nested));
    assert_ok(jts_code_moved(runtime, 0x1000, 0x2000));
    assert_ok(jts_code_added(runtime,
                             &(jts_code){"LazyCompile:*foo d.js:3", 0x3000, 9,
                                         .lines = (jts_line[]){{2, 4}, {5, 3}}, .line_count = 2}));
    assert_ok(jts_code_removed(runtime, 0x2000));
    assert_ok(jts_runtime_destroy(runtime));
}

#endif
