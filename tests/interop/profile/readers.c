/* Other people's programs read the exports, and must find the same totals. */
#include "fixture.h"

#include <jitscope/export.h>

#include <stdio.h>

static void export_all(jts_profile *profile, const char *stem)
{
    static const char *const names[] = {"cpuprofile", "pprof", "folded", "html"};
    for (size_t i = 0; i < 4; i++) {
        jts_export_format format;
        assert_ok(jts_export_format_parse(names[i], &format));
        const char *path = test_path(test_format("%s.%s", stem, names[i]));
        assert_ok(jts_profile_export(profile, format, path, NULL));
    }
    jts_profile_release(profile);
}

static int write_exports(void **state)
{
    (void)state;
    export_all(mixed_profile(), "mixed");
    export_all(traced_profile(), "traced");
    export_all(deep_profile(5000), "deep");
    export_all(wide_profile(0), "empty");
    jts_profile *wide = wide_profile(100000);
    assert_ok(jts_profile_export(wide, JTS_EXPORT_HTML, test_path("wide.html"), NULL));
    jts_profile_release(wide);
    return test_run(
               "JITSCOPE=trace " TEST_PROGRAM(
                   "tinyvm") " '" TEST_SOURCE_DIR
                             "/examples/tinyvm/programs/squares.tiny' && " TEST_PROGRAM(
                                 "jitscope") " report --format=trace-json -o calls.json *.trace "
                                             "&& " TEST_PROGRAM("jitscope") " report *.trace "
                                                                            ">calls.txt")
        .status;
}

/* With single spaces between columns. */
static const char *pprof_top(const char *arguments)
{
    const test_result result =
        test_run("HOME=$PWD go tool pprof -top -nodefraction=0 %s | tr -s ' '", arguments);
    assert_string_equal(result.err, "");
    return result.out;
}

static void pprof_finds_the_same_ticks_lines_and_calls(void **state)
{
    (void)state;
    if (test_run("command -v go").status != 0)
        skip_because("Go, which ships Google's pprof, is not installed");
    const char *top = pprof_top("-sample_index=samples mixed.pprof");
    assert_contains(top, "100% of 1000 total");
    assert_contains(top, " 425 42.50% 42.50% 615 61.50% fib\n");
    assert_contains(top, " 60 6.00% </script><img src=x onerror=alert(1)>\n");
    assert_contains(top, " 50 5.00% a;b\n");
    assert_contains(top, "3 lost, 0 truncated");

    top = pprof_top("-lines -tagfocus=thread='^2$' mixed.pprof");
    assert_contains(top, "accounting for 200ms, 20.00% of 1000ms total");
    assert_contains(top, test_format(" 65ms 6.50%% fib %s:3\n", test_path("app.js")));

    top = pprof_top("-lines mixed.pprof");
    assert_contains(top, "Type: cpu");
    assert_contains(top, test_format("325ms 32.50%% fib %s:3\n", test_path("app.js")));

    assert_contains(pprof_top("traced.pprof"), " 8ms 80.00% 80.00% 8ms 80.00% work\n");
    assert_contains(pprof_top("-sample_index=calls traced.pprof"), "100% of 31 total");
    assert_contains(pprof_top("deep.pprof"), "100% of 5001 total");
}

static void a_browser_reads_the_page_and_the_files(void **state)
{
    (void)state;
    if (test_run("command -v chromium && test -x \"$JITSCOPE_TOOLS/node26/bin/node\"").status != 0)
        skip_because("it needs Chromium, and JITSCOPE_TOOLS for node, Playwright and speedscope");
    const test_result result =
        test_run("CHROMIUM=$(command -v chromium) \"$JITSCOPE_TOOLS/node26/bin/node\" '%s'",
                 TEST_SOURCE_DIR "/tests/interop/profile/browser.mjs");
    printf("%s%s", result.out, result.err);
    assert_int_equal(result.status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pprof_finds_the_same_ticks_lines_and_calls),
        cmocka_unit_test(a_browser_reads_the_page_and_the_files),
    };
    return cmocka_run_group_tests(tests, write_exports, NULL);
}
