/* The jitscope command as users type it. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define JITSCOPE TEST_PROGRAM("jitscope")
#define COPY_LOG "cp '" TEST_SOURCE_DIR "/tests/unit/report/seeds/v8.log' . && "

static const char *output_of(const char *command)
{
    const test_result result = test_run("%s", command);
    if (result.status)
        fail_with("%s: %s", command, result.err);
    return result.out;
}

static const char *without_last_newlines(const char *text)
{
    size_t size = strlen(text);
    while (size && text[size - 1] == '\n')
        size--;
    return test_format("%.*s", (int)size, text);
}

static void v8s_expected_reports_match(void **state)
{
    static const char *const cases[][3] = {
        {".default", "", "--separate-ic=false"},
        {".separate-ic", "", "--separate-ic=true"},
        {".separate-bytecodes", "", "--separate-ic=false --separate-bytecodes"},
        {".separate-sparkplug-handlers", "", "--separate-ic=false --separate-sparkplug-handlers"},
        {".ignore-unknown", "", "--separate-ic=false --ignore-unknown"},
        {".gc-state", "", "-g"},
        {".only-summary", "", "--separate-ic=false --only-summary"},
        {".func-info", "-func-info", ""},
        {"-large.default", "-large", ""},
    };
    const char *data = getenv("JITSCOPE_V8_TESTDATA");
    if (!data)
        skip_because("JITSCOPE_V8_TESTDATA does not name V8's test files");
    const char *stem = test_format("%s/v8-11.6/tickprocessor-test", data);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *log = test_format("'%s%s.log'", stem, cases[i][1]);
        const char *out = output_of(test_format("cat %s >v8.log && " JITSCOPE
                                                " report --symbols=%s.symbols.json %s",
                                                log, log, cases[i][2]));
        assert_string_equal(
            without_last_newlines(out),
            without_last_newlines(test_read(test_format("%s%s", stem, cases[i][0]), NULL)));
    }
}

static const char *entry_points(const char *report)
{
    const char *start = strstr(report, " [C++ entry points]");
    require(start && strstr(start, "\n\n"));
    return test_format("%.*s", (int)(strstr(start, "\n\n") - start), start);
}

static void v8s_entry_points_of_2014_match(void **state)
{
    static const char *const cases[][3] = {{"default", "", "--separate-ic=false"},
                                           {"separate-ic", "", "--separate-ic"},
                                           {"ignore-unknown", "", "--ignore-unknown"},
                                           {"gc-state", "", "-g"},
                                           {"func-info", "-func-info", ""}};
    const char *data = getenv("JITSCOPE_V8_TESTDATA");
    if (!data)
        skip_because("JITSCOPE_V8_TESTDATA does not name V8's test files");
    output_of(
        test_format("sed 1d '%s/r24700/symbols.tsv' | while IFS='\t' read -r name from to; do "
                    "printf ',[\"%%s\",%%d,%%d]' \"$name\" $from $to; done | "
                    "sed 's/^,/[/; s/$/]/' >symbols.json",
                    data));
    const char *stem = test_format("%s/r24700/tickprocessor-test", data);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *out =
            output_of(test_format(JITSCOPE " report '%s%s.log' --symbols=symbols.json %s", stem,
                                  cases[i][1], cases[i][2]));
        assert_string_equal(entry_points(out),
                            entry_points(test_read(test_format("%s.%s", stem, cases[i][0]), NULL)));
    }
}

static void flags_go_anywhere_and_pipes_are_read(void **state)
{
    const char *expected = strchr(output_of(COPY_LOG JITSCOPE " report --ptr --range=2,auto"), '(');
    assert_contains(expected, "(4 ticks");
    static const char *const commands[] = {
        JITSCOPE " report --nm x --objdump=y --mac v8.log --range 2, --ptr --separate-builtins",
        "gzip <v8.log | " JITSCOPE " report --timed-range - --range=2",
    };
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        assert_string_equal(strchr(output_of(commands[i]), '('), expected);
}

static void dash_o_is_a_state_alone_and_a_file_beside_a_format(void **state)
{
    assert_contains(output_of(COPY_LOG JITSCOPE " report -o v8.log"), "7 excluded");
    assert_contains(output_of(JITSCOPE " report -o out --format=text v8.log && cat out"),
                    "0 excluded");
}

static void an_outputs_name_gives_its_format(void **state)
{
    assert_contains(output_of(COPY_LOG JITSCOPE " report -o a.html v8.log && cat a.html"),
                    "<script");
    assert_contains(output_of(JITSCOPE " report --output=a.folded && cat a.folded"), ";outer 1\n");
    assert_contains(output_of(JITSCOPE " report -o=a.txt && cat a.txt"), "0 excluded");
    assert_contains(output_of(JITSCOPE " report --format=text -o b.html && cat b.html"),
                    "0 excluded");
}

static void every_export_works_on_a_v8_log(void **state)
{
    static const char *const formats[][2] = {{"folded", "outer"},
                                             {"cpuprofile", "\"timeDeltas\""},
                                             {"html", "function outer() {"},
                                             {"pprof", "/app/a.js"}};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        output_of(test_format(COPY_LOG JITSCOPE " report --format=%s -o out v8.log && "
                                                "gzip -cdf <out | grep -aqF '%s'",
                              formats[i][0], formats[i][1]));
}

static void mistakes_are_named_and_harm_nothing(void **state)
{
    static const struct {
        const char *arguments;
        int status;
        const char *message;
    } cases[] = {
        {"", 2, "Usage: jitscope COMMAND"},
        {"reprot", 2, "unknown command 'reprot'"},
        {"report --bogus", 2, "'--bogus' is not a flag"},
        {"report --range=5,1", 2, "FROM,TO"},
        {"report --call-graph-size=x", 2, "needs a number"},
        {"report --separate-ic=maybe", 2, "true or false"},
        {"report --format=svg", 2, "cpuprofile"},
        {"report --format=html --preprocess", 2, "cannot be combined"},
        {"report -o kept v8.log", 2, "-o is node's --other"},
        {"report --format=folded -o v8.log", 2, "would replace the input"},
        {"report --format=folded -o other.log.gz v8.log", 2, "would replace a log"},
        {"report --format=folded -o --js v8.log", 2, "write --other"},
        {"report --format=folded v8.log -o", 2, "write --other"},
        {"report --format=folded -o kept --output=x", 2, "a second output"},
        {"report --format=html -ox.html", 2, "a space after -o"},
        {"report -o out.txt", 1, "use --output=FILE"},
        {"report --format=trace-json -o kept", 1, "needs a call trace"},
        {"report --format=html -o kept missing.log", 1, "missing.log: No such file"},
        {"report >/dev/full", 1, "No space left"},
    };
    output_of(COPY_LOG "echo kept >kept && gzip <v8.log >other.log.gz");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const test_result result = test_run(JITSCOPE " %s", cases[i].arguments);
        assert_contains(result.err, cases[i].message);
        assert_int_equal(result.status, cases[i].status);
        assert_string_equal(result.out, "");
    }
    assert_string_equal(output_of("cat kept"), "kept\n");
}

static void the_manual_has_every_flag_of_the_help(void **state)
{
    assert_string_equal(output_of(JITSCOPE " --version"), "jitscope " JTS_VERSION "\n");
    const char *missing = output_of(
        JITSCOPE " report --help | grep -oE -- '--[a-z][a-z-]+' >flags && while read -r flag; do "
                 "tr -d '\\\\' <'" TEST_SOURCE_DIR
                 "/cli/jitscope.1' | grep -q -- $flag || echo $flag; "
                 "done <flags");
    assert_string_equal(missing, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(v8s_expected_reports_match),
        cmocka_unit_test(v8s_entry_points_of_2014_match),
        cmocka_unit_test(flags_go_anywhere_and_pipes_are_read),
        cmocka_unit_test(dash_o_is_a_state_alone_and_a_file_beside_a_format),
        cmocka_unit_test(an_outputs_name_gives_its_format),
        cmocka_unit_test(every_export_works_on_a_v8_log),
        cmocka_unit_test(mistakes_are_named_and_harm_nothing),
        cmocka_unit_test(the_manual_has_every_flag_of_the_help),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
