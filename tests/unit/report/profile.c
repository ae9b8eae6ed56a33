/* jitscope's own logs, and logs read into profiles. */
#include "reading.h"

#define SEEDS TEST_SOURCE_DIR "/tests/unit/report/seeds/"

static const char own_log[] =
    "jitscope-version,1,0.1.0\n"
    "jitscope-process,4711,x64,5000000\n"
    "profiler,begin,1000\n"
    "shared-library,[old],0x10000,0x1ffff,0\n"
    "shared-library,[host],0x10000,0x2ffff,0\n"
    "jitscope-code,1,function,optimized,0x7f10,0x0,12,f\\x2Cé\\xe2\\x80\\xa8\\xff,my file.c,later\n"
    "jitscope-lines,0,12,16,30\n"
    "jitscope-inlined,16,16,29,13,helper,other.c\n"
    "code-creation,JS,13,52,0x11000,96,f\\x2Cé\\xe2\\x80\\xa8\\xff my "
    "file.c:12:1,0x10000000000001,*\n"
    "jitscope-code,2,later-kind,none,0x0,0x0,0,g,\n"
    "code-creation,JS,13,52,0x40000,96,g,0x10000000000002,\n"
    "jitscope-later-record,1\n"
    "jitscope-thread,4712\n"
    "tick,0x11010,1000,0,0x0,0,0x40001\n"
    "jitscope-truncated,too-deep\n"
    "tick,0x11000,2000,0,0x0,0\n"
    "jitscope-inner,0x10020\n"
    "tick,0x10010,3000,0,0x0,0,0x2ffff,0x40001\n"
    "tick,0x40000,4000,0,0x0,1\n"
    "jitscope-totals,5000,1,0,20000,cpu,1000\n"
    "profiler,end\n";

static void our_logs_have_their_own_titles_rate_and_losses(void **state)
{
    static const char list[] =
        "[[\"leaf\",65552,65568],[\"middle\",65568,65600],[\"entry\",196600,196608]]";
    test_write(test_path("list.json"), list, strlen(list));
    const reading report = report_of(own_log, .symbols = test_path("list.json"));
    assert_contains(report.out, "\nRate reached: 250 Hz of CPU time (asked for 1000 Hz); 1 lost, "
                                "1 truncated (1 too-deep).\n");
    assert_int_equal(ticks_in(report, "Generated code", "*f,é\\u2028ÿ my file.c:12:1"), 2);
    assert_int_equal(ticks_in(report, "Native code", "leaf"), 1);
    assert_int_equal(ticks_in(report, "Native entry points", "entry"), 1);
    assert_contains(report.out, "leaf\n      1  100.0%    middle\n      1  100.0%      entry\n");
    assert_null(strstr(report.out, "JavaScript"));
    assert_null(strstr(report.out, "C++"));
    assert_string_equal(report.notes,
                        "lost while sampling: 1 of the ticks, 0 of the code events\n");
}

static void a_library_replaces_those_that_it_overlaps(void **state)
{
    assert_int_equal(ticks_in(report_of(own_log), "Shared libraries", "[host]"), 1);
}

static void a_log_cut_by_a_kill_is_usable_and_says_so(void **state)
{
    const int size = (int)(strstr(own_log, "0x40000,4000") - own_log);
    const reading report = report_of(test_format("%.*s", size, own_log));
    assert_contains(report.out, "(3 ticks, 0 unaccounted");
    assert_contains(report.notes, "later ticks are missing");
}

static uint32_t find_node(const jts_profile_data *data, const char *name)
{
    for (uint32_t i = 0; i < data->node_count; i++)
        if (!strcmp(data->symbols[data->nodes[i].symbol].name, name))
            return i;
    fail_with("no node is named %s", name);
}

static uint64_t ticks_on_line(const jts_profile_data *data, uint32_t node, uint32_t line)
{
    for (size_t i = 0; i < data->line_count; i++)
        if (data->lines[i].node == node && data->lines[i].line == line)
            return data->lines[i].self;
    return 0;
}

static void our_log_gives_a_profile_with_lines_inlining_and_threads(void **state)
{
    jts_profile *profile;
    assert_ok(jts_report_read(log_file(own_log), NULL, &profile));
    const jts_profile_data *data = jts_profile_get_data(profile);
    assert_int_equal(data->nodes[0].weight.total, 4);
    assert_int_equal(data->summary.lost, 1);
    assert_int_equal(data->summary.truncated, 1);
    assert_int_equal(data->summary.interval_ns, 4000000);

    const uint32_t helper = find_node(data, "helper");
    const jts_symbol *outer = &data->symbols[data->nodes[data->nodes[helper].parent].symbol];
    assert_string_equal(outer->file, "my file.c");
    assert_int_equal(outer->tier, JTS_TIER_OPTIMIZED);
    assert_int_equal(ticks_on_line(data, helper, 30), 1);
    assert_int_equal(data->nodes[find_node(data, "(garbage collector)")].weight.self, 1);
    assert_int_equal(data->samples[0].thread, 4712);
    assert_int_equal(data->samples[0].time_ns, 6000000);
    jts_profile_release(profile);
}

/* Release 0.1.0 wrote this file. It must never be changed, and every later release must read it. */
static void a_log_of_the_first_format_still_opens(void **state)
{
    const jts_report_options options = {.sysroot = "/nowhere"};
    const reading report = read_path(SEEDS "format-1.log", JTS_REPORT_TEXT, options);
    assert_contains(report.out, "(15 ticks, 3 unaccounted");
    assert_contains(report.out, "Rate reached: 1088 Hz");
    assert_int_equal(ticks_in(report, "Generated code", "*sum, \"é\"\\n demo.src:5:1"), 5);
    assert_int_equal(ticks_in(report, "Generated code", "Stub: loop"), 3);
    assert_int_equal(ticks_in(report, "Native entry points", "Callback: print"), 3);

    jts_profile *profile;
    assert_ok(jts_report_read(SEEDS "format-1.log", &options, &profile));
    const jts_profile_data *data = jts_profile_get_data(profile);
    assert_int_equal(ticks_on_line(data, find_node(data, "step"), 11), 5);
    assert_int_equal(data->nodes[find_node(data, "print")].weight.self, 3);
    assert_int_equal(data->nodes[find_node(data, "print")].parent, find_node(data, "main"));
    jts_profile_release(profile);
}

/* The same holds for this file, from tinyvm: fib(6), and then fib(8) optimised and called from C.
 */
static void a_trace_of_the_first_format_still_opens(void **state)
{
    const reading report =
        read_path(SEEDS "format-1.trace", JTS_REPORT_TEXT, (jts_report_options){0});
    assert_string_equal(report.notes, "");
    assert_contains(report.out, "(93 calls, 1 thread, 0.073 ms in calls, 0 events lost)");
    assert_contains(report.out, " 25  ^fib demo.tiny:1\n            24    ^fib demo.tiny:1\n");

    jts_profile *profile;
    assert_ok(jts_report_read(SEEDS "format-1.trace", NULL, &profile));
    const jts_profile_data *data = jts_profile_get_data(profile);
    assert_string_equal(data->summary.title, "format-1.trace");
    assert_int_equal(data->nodes[find_node(data, "main")].weight.self, 67170);
    jts_profile_release(profile);
}

static void a_v8_log_gives_a_profile_with_places_and_lines(void **state)
{
    jts_profile *profile;
    assert_ok(jts_report_read(SEEDS "v8.log", NULL, &profile));
    const jts_profile_data *data = jts_profile_get_data(profile);
    assert_int_equal(data->nodes[0].weight.total, 7);
    const uint32_t node = find_node(data, "outer");
    const jts_symbol *outer = &data->symbols[data->nodes[node].symbol];
    assert_string_equal(outer->file, "/app/a.js");
    assert_int_equal(outer->line, 4);
    assert_int_equal(outer->column, 15);
    assert_int_equal(data->nodes[node].parent, find_node(data, "(anonymous)"));
    assert_int_equal(ticks_on_line(data, node, 5), 1);
    assert_int_equal(ticks_on_line(data, find_node(data, "leaf"), 1),
                     2); /* inlined; no lines logged */
    assert_int_equal(data->nodes[find_node(data, "leaf")].parent, node);
    const uint32_t caller = data->nodes[find_node(data, "Builtin: ArrayMap")].parent;
    assert_string_equal(data->symbols[data->nodes[caller].symbol].name, "leaf");
    jts_profile_release(profile);
}

/* `a` inlines `b`, which inlines `c` from another script; then itself; then what was never logged.
 */
static void inlined_v8_code_has_its_own_frames_and_lines(void **state)
{
    static const char log[] =
        "script-source,1,/a.js,a\\n.\\n.\\nb\\n.\\n\n"
        "script-source,2,/c.js,\\n\\n\\n\\n\\n\\nc\\n.\\n\n"
        "code-creation,JS,10,1,0x1000,64,b /a.js:4:7,0x9011,~\n"
        "code-source-info,0x1000,1,6,9,C0O6,,\n"
        "code-creation,JS,10,1,0x2000,64,c /c.js:7:3,0x9021,~\n"
        "code-source-info,0x2000,2,6,9,C0O6,,\n"
        "sfi-move,0x9021,0x9121\n"
        "code-creation,JS,13,1,0x3000,96,a /a.js:1:1,0x9001,*\n"
        "code-source-info,0x3000,1,0,5,C0O0C16O8I1C32O8I0C48O2I2C64O99I3C80O0,"
        "F0O2F1O8I0FO2F2O4,S0x9011S0x9121S0x9999\n"
        "tick,0x3010,1,0,0x0,0\ntick,0x3020,2,0,0x0,0\ntick,0x3030,3,0,0x0,0\n"
        "tick,0x3040,4,0,0x0,0\ntick,0x3050,5,0,0x0,0\ntick,0x1000,6,0,0x0,0,0x3004\n";
    jts_profile *profile, *merged;
    assert_ok(jts_report_read(log_file(log), NULL, &profile));
    assert_ok(jts_profile_view(profile, &(jts_profile_view_options){.merge_tiers = true}, &merged));
    const jts_profile_data *data = jts_profile_get_data(merged);
    const uint32_t a = find_node(data, "a"), b = find_node(data, "b"), c = find_node(data, "c");
    assert_int_equal(data->node_count, 5);
    assert_int_equal(data->nodes[c].parent, b);
    assert_int_equal(data->nodes[b].parent, a);
    assert_string_equal(data->symbols[data->nodes[c].symbol].file, "/c.js");
    assert_int_equal(ticks_on_line(data, c, 8), 1);
    assert_int_equal(ticks_on_line(data, b, 5), 1);
    assert_int_equal(data->nodes[b].weight.self, 2); /* inlined and called, it is one function */
    assert_int_equal(data->nodes[a].weight.self, 2);
    assert_int_equal(ticks_on_line(data, a, 3), 1);
    assert_int_equal(ticks_on_line(data, a, 1), 1);
    jts_profile_release(merged);
    jts_profile_release(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_logs_have_their_own_titles_rate_and_losses),
        cmocka_unit_test(a_library_replaces_those_that_it_overlaps),
        cmocka_unit_test(a_log_cut_by_a_kill_is_usable_and_says_so),
        cmocka_unit_test(our_log_gives_a_profile_with_lines_inlining_and_threads),
        cmocka_unit_test(a_log_of_the_first_format_still_opens),
        cmocka_unit_test(a_trace_of_the_first_format_still_opens),
        cmocka_unit_test(a_v8_log_gives_a_profile_with_places_and_lines),
        cmocka_unit_test(inlined_v8_code_has_its_own_frames_and_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
