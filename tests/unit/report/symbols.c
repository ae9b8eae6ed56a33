/* Native symbols, from binaries that really ran and logged their own addresses. */
#include "reading.h"

#include <stdlib.h>

static const char *run(const char *command)
{
    const test_result result = test_run("%s", command);
    if (result.status)
        fail_with("%s: %s", command, result.err);
    return result.out;
}

/* The log of a copy of the library, in lib/ of an otherwise empty folder. */
static const char *library_log(void)
{
    return run("rm -rf lib root && mkdir lib && cp '" SUBJECTS "/subject.so' lib/ && " TEST_EMULATOR
               " '" SUBJECTS "/subject-pie' lib/subject.so");
}

static void assert_named(reading report, unsigned hidden_ticks)
{
    assert_contains(report.out, "(3 ticks, 0 unaccounted");
    assert_int_equal(ticks_in(report, "C++", "subject::ticks()"), 1);
    assert_int_equal(ticks_in(report, "C++", "hidden_tick"), hidden_ticks);
    assert_int_equal(
        ticks_in(report, "Summary", "C++") + ticks_in(report, "Summary", "Shared libraries"), 3);
}

static void pie_fixed_and_loaded_binaries_resolve_with_no_tools(void **state)
{
    const char *logs[] = {run(TEST_EMULATOR " '" SUBJECTS "/subject-pie'"),
                          run(TEST_EMULATOR " '" SUBJECTS "/subject-fixed'"), library_log()};
    const char *path = test_format("%s", getenv("PATH"));
    for (size_t i = 0; i < sizeof logs / sizeof *logs; i++) {
        setenv("PATH", "/nowhere", 1);
        const reading report = report_of(logs[i]);
        setenv("PATH", path, 1);
        assert_named(report, 1);
        assert_int_equal(ticks_in(report, "C++", "main"), 1);
        assert_string_equal(report.notes, "");
    }
}

static void a_stripped_function_goes_to_its_module_and_not_its_neighbour(void **state)
{
    const char *log = library_log();
    run(OBJCOPY " --strip-all lib/subject.so");
    const reading report = report_of(log);
    assert_named(report, 0);
    assert_int_equal(ticks_in(report, "Summary", "Shared libraries"), 1);
}

static void a_debug_link_is_followed_if_its_checksum_holds(void **state)
{
    const char *log = library_log();
    run("cd lib && " OBJCOPY " --only-keep-debug subject.so s.debug && " OBJCOPY
        " --strip-all --add-gnu-debuglink=s.debug subject.so");
    assert_named(report_of(log), 1);
    run("mkdir lib/.debug && mv lib/s.debug lib/.debug/");
    assert_named(report_of(log), 1);
    run("echo >>lib/.debug/s.debug");
    assert_named(report_of(log), 0);
}

static void a_sysroot_holds_binaries_and_debug_files(void **state)
{
    const char *log = library_log();
    run("d=root/usr/lib/debug/.build-id/ab && mkdir -p $d \"root$(pwd -P)\" && " OBJCOPY
        " --only-keep-debug lib/subject.so $d/cdef0123456789.debug && " OBJCOPY
        " --strip-all lib/subject.so && mv lib \"root$(pwd -P)/\"");
    assert_named(report_of(log, .sysroot = test_path("root")), 1);
}

static void a_target_prefix_replaces_the_folder(void **state)
{
    const char *log = library_log();
    run("mv lib root");
    assert_named(report_of(log, .target = test_path("root/")), 1);
}

static void serialized_symbols_stand_in_for_the_binaries(void **state)
{
    const char *log = library_log();
    const char *expected = report_of(log).out;
    const char *list = test_path("list.json");
    assert_ok(jts_report_write(log_file(log), JTS_REPORT_SYMBOLS, NULL, list));
    run("rm -r lib && sed -i '1i Testing v8 version different from logging version' list.json");
    const reading report = report_of(log, .symbols = list);
    assert_string_equal(report.out, expected);
    assert_string_equal(report.notes, "");
}

static void an_unreadable_binary_gets_one_warning(void **state)
{
    static const char *const harms[] = {"rm lib/subject.so", "echo text >lib/subject.so",
                                        "rm lib/subject.so && mkfifo lib/subject.so"};
    for (size_t i = 0; i < sizeof harms / sizeof *harms; i++) {
        const char *log = library_log();
        run(harms[i]);
        const reading report = report_of(test_format("%s%s", log, log));
        assert_int_equal(ticks_in(report, "Summary", "Shared libraries"), 4);
        assert_contains(report.notes, "lib/subject.so");
        assert_string_equal(strchr(report.notes, '\n'), "\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pie_fixed_and_loaded_binaries_resolve_with_no_tools),
        cmocka_unit_test(a_stripped_function_goes_to_its_module_and_not_its_neighbour),
        cmocka_unit_test(a_debug_link_is_followed_if_its_checksum_holds),
        cmocka_unit_test(a_sysroot_holds_binaries_and_debug_files),
        cmocka_unit_test(a_target_prefix_replaces_the_folder),
        cmocka_unit_test(serialized_symbols_stand_in_for_the_binaries),
        cmocka_unit_test(an_unreadable_binary_gets_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
