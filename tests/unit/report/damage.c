/* Logs as they are found: cut short, re-saved, or not logs at all. */
#include "reading.h"

#include <stdlib.h>
#include <zlib.h>

static const char *clean_log(void)
{
    return test_read(TEST_SOURCE_DIR "/tests/unit/report/seeds/v8.log", NULL);
}

static const char *replace_all(const char *text, const char *old, const char *new)
{
    const char *found = strstr(text, old);
    return found ? test_format("%.*s%s%s", (int)(found - text), text, new,
                               replace_all(found + strlen(old), old, new))
                 : text;
}

static void line_ends_a_bom_and_blank_lines_change_nothing(void **state)
{
    const char *log = clean_log();
    const char *variants[] = {replace_all(log, "\n", "\r\n"),
                              test_format("\xef\xbb\xbf%s", log),
                              replace_all(log, "\ntick", "\n\n \t\r\ntick"),
                              replace_all(log, "0\n", "0 \n"),
                              test_format("\n\n%s\n\n", log),
                              test_format("%.*s", (int)strlen(log) - 1, log)};
    const reading clean = report_of(log);
    assert_contains(clean.out, "(7 ticks, 0 unaccounted");
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        const reading report = report_of(variants[i]);
        assert_string_equal(report.out, clean.out);
        assert_string_equal(report.notes, "");
    }
}

static void a_log_cut_anywhere_gives_the_report_of_its_whole_lines(void **state)
{
    const char *log = clean_log();
    const char *expected = NULL;
    for (const char *end = strstr(log, "current-time"); strcmp(end, "\n") != 0; end++) {
        const reading report = report_of(test_format("%.*s", (int)(end - log), log));
        if (end[-1] == '\n')
            expected = report.out;
        else
            assert_contains(report.notes, "the last line is cut short");
        assert_string_equal(report.out, expected);
    }
}

static void malformed_lines_and_frames_are_skipped_and_counted(void **state)
{
    const char *clean = report_of(clean_log()).out;
    const char *junk = "tick,0xzz,1,0,0x0,0\n"
                       "tick,0x1000,1\n"
                       "some text, from stdout\n"
                       "code-creation,JS,10,1,0xffffffffffffff00,512,wraps,0x1,~\n"
                       "code-move,0x1000\n"
                       "tick,0x11111111111111111,1,0,0x0,0\n"
                       "later-event,1,2\n"
                       "code-move,0x5,0x6\n";
    const reading report = report_of(
        test_format("%s%s", replace_all(clean_log(), ",0,0x1008", ",0,overflow,0xg,0x1008"), junk));
    assert_string_equal(report.out, clean);
    assert_contains(report.notes, "6 malformed lines skipped (first at lines 34, 35, 36, 37, 38)");
    assert_contains(report.notes, "4 unknown frame tokens skipped (lines 19, 20, 21, 31)");
    assert_contains(report.notes, "4 overflow marks skipped: V8 lost samples");
    assert_contains(report.notes, "the code to move or delete is unknown (line 41)");
}

static reading report_with_long_line(const char *start, const char *piece, size_t times)
{
    const char *path = log_file(clean_log());
    FILE *log = fopen(path, "a");
    require(log);
    fputs(start, log);
    while (times--)
        fputs(piece, log);
    fputs("\ntick,0x1000,1,0,0x0,0\n", log);
    fclose(log);
    const reading report = read_path(path, JTS_REPORT_TEXT, (jts_report_options){0});
    assert_ok(report.status);
    return report;
}

static void limits_lie_above_what_v8_writes(void **state)
{
    const char *mebibyte = test_format("%*s", 1 << 20, "x");
    reading report = report_with_long_line("script-source,1,a.js,", mebibyte, 65);
    assert_contains(report.out, "(8 ticks");
    assert_string_equal(report.notes, "");

    report = report_with_long_line("code-creation,RegExp,3,1,0x5000,1,", mebibyte, 65);
    assert_contains(report.out, "(8 ticks");
    assert_contains(report.notes, "1 line skipped: longer than 64 MiB");

    assert_contains(report_with_long_line("tick,0x1000,1,0,0x0,0", ",0x1001", 4095).out,
                    "(9 ticks");
    report = report_with_long_line("tick,0x1000,1,0,0x0,0", ",0x1001", 4096);
    assert_contains(report.out, "(8 ticks");
    assert_contains(report.notes, "more than 4096 frames (line 34)");
}

static void gzip_is_read_whole_or_cut_and_refused_if_corrupt(void **state)
{
    const jts_report_options timed = {.markers = JTS_MARKERS_PAIRS};
    const char *clean = report_with(clean_log(), timed).out;
    const char *path = test_path("v8.log");
    gzFile file = gzopen(path, "wb");
    gzputs(file, clean_log());
    gzclose(file);
    assert_string_equal(read_path(path, JTS_REPORT_TEXT, timed).out, clean);

    size_t size;
    char *bytes = (char *)test_read(path, &size);
    test_write(path, bytes, size - 12);
    const reading cut = read_path(path, JTS_REPORT_TEXT, timed);
    assert_string_equal(cut.out, clean);
    assert_contains(cut.notes, "gzip stream is cut short");

    bytes[size - 6] ^= 1;
    test_write(path, bytes, size);
    assert_fails(read_path(path, JTS_REPORT_TEXT, timed).status, JTS_ERR_FORMAT, "damaged gzip");
}

static void add_progress(uint64_t done, uint64_t total, void *user)
{
    uint64_t *last = user;
    assert_in_range(done, last[0], total);
    last[0] = done;
    last[1]++;
}

static void progress_rises_to_the_size_of_the_file(void **state)
{
    const char *log = test_format("%sscript-source,1,a.js,%*s\n", clean_log(), 1 << 20, "x");
    uint64_t done_and_calls[2] = {0};
    const jts_report_options options = {.progress = add_progress, .user = done_and_calls};
    assert_ok(jts_report_write(log_file(log), JTS_REPORT_TEXT, &options, test_path("out")));
    assert_int_equal(done_and_calls[0], strlen(log));
    assert_true(done_and_calls[1] > 4);
}

static void other_files_are_named_for_what_they_are(void **state)
{
    static const char *const files[][2] = {
        {"", "is empty"},
        {"{\"nodes\":[],\"startTime\":0}", ".cpuprofile"},
        {"\xef\xbb\xbf\n {\"nodes\":[]}\n", ".cpuprofile"},
        {"\177ELF\2\1\1", "ELF binary"},
        {"\xff\xfev", "UTF-16"},
        {"name,age\nann,4\n", "not a tick log"},
        {"\n\n", "not a tick log"},
        {"jitscope-version,2,9.0\n", "needs a later jitscope"},
    };
    const jts_report_options defaults = {0};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const reading report = read_path(log_file(files[i][0]), JTS_REPORT_TEXT, defaults);
        assert_int_not_equal(report.status, JTS_OK);
        assert_contains(jts_error_message(), files[i][1]);
        assert_string_equal(report.out, "");
    }
    assert_fails(read_path(test_folder(), JTS_REPORT_TEXT, defaults).status, JTS_ERR_FORMAT,
                 "folder");
    assert_fails(read_path("/dev/zero", JTS_REPORT_TEXT, defaults).status, JTS_ERR_FORMAT,
                 "binary");
    assert_fails(read_path(test_path("none"), JTS_REPORT_TEXT, defaults).status, JTS_ERR_SYSTEM,
                 "No such file");
    assert_fails(jts_report_print(NULL, JTS_REPORT_TEXT, NULL, stdout), JTS_ERR_ARGUMENT, "NULL");
    assert_fails(jts_report_read("v8.log", NULL, NULL), JTS_ERR_ARGUMENT, "NULL");
}

static void a_bad_symbol_list_is_an_error(void **state)
{
    static const char *const lists[][2] = {
        {"[[\"a\",1,2],[\"b\",3]]", "entry 2"}, {"{}", "no JSON array"}, {"[[", "not a list"}};
    const jts_report_options options = {.symbols = test_path("list.json")};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        test_write(options.symbols, lists[i][0], strlen(lists[i][0]));
        assert_fails(read_path(log_file(clean_log()), JTS_REPORT_TEXT, options).status,
                     JTS_ERR_FORMAT, lists[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_ends_a_bom_and_blank_lines_change_nothing),
        cmocka_unit_test(a_log_cut_anywhere_gives_the_report_of_its_whole_lines),
        cmocka_unit_test(malformed_lines_and_frames_are_skipped_and_counted),
        cmocka_unit_test(limits_lie_above_what_v8_writes),
        cmocka_unit_test(gzip_is_read_whole_or_cut_and_refused_if_corrupt),
        cmocka_unit_test(progress_rises_to_the_size_of_the_file),
        cmocka_unit_test(other_files_are_named_for_what_they_are),
        cmocka_unit_test(a_bad_symbol_list_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
