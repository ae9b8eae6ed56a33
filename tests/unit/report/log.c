/* The rules that take a log to its report. */
#include "reading.h"

#include <math.h>

#define MAIN "code-creation,JS,10,1,0x1000,256,main a.js:1:1,0x9001,~\n"

static const char *repeat(const char *text, unsigned times)
{
    return times ? test_format("%s%s", text, repeat(text, times - 1)) : "";
}

static void names_are_kept_whole(void **state)
{
    static const char *const names[][2] = {
        {"a,b f.js:1:2", "a,b f.js:1:2"},
        {"a,0x12,~,b f.js:1:2", "a,0x12,~,b f.js:1:2"},
        {"one\n\ntick,1\ntwo f.js:1:2", "one\\n\\ntick,1\\ntwo f.js:1:2"},
        {"back\\x41\\n\\\\ f.js:1:2", "back\\x41\\n\\\\ f.js:1:2"},
        {"\"q\";<b>é😀 f.js:1:2", "\"q\";<b>é😀 f.js:1:2"},
        {"get a\\b /my dir\\x2C\\xe9/\\ud83d\\ude00 x.js:1:2", "get a\\b /my dir,é/😀 x.js:1:2"},
        {"f C:\\\\my dir\\\\new.js:1:2", "f C:\\my dir\\new.js:1:2"},
        {" f.js:1:2", "<anonymous> f.js:1:2"},
        {"\033[2J\a\r\x7f\xc2\x9b\xe2\x80\xae f\\x1b\\x00:1:2",
         "\\x1b[2J\\x07\\x0d\\x7f\\x9b\\u202e f\\x1b\\x00:1:2"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const reading report =
            report_of(test_format("code-creation,JS,10,1,0x1000,256,%s,0x9001,*\n"
                                  "tick,0x1010,1,0,0x0,0\n",
                                  names[i][0]));
        assert_contains(report.out, test_format("100.0%%  100.0%%  JS: *%s\n", names[i][1]));
        assert_string_equal(report.notes, "");
    }
}

static void a_function_with_no_tail_does_not_swallow_what_follows(void **state)
{
    const reading report = report_of("code-creation,LazyCompile,0,1,0x2000,16,old a.js:4\n"
                                     "code-move,0x2000,0x3\n" MAIN "tick,0x4,1,0,0x0,0,0x1001\n");
    assert_contains(report.out, "LazyCompile: old a.js:4\n      1  100.0%    JS: ~main a.js:1:1\n");
}

static void every_marker_gives_its_tier(void **state)
{
    static const char *const markers[][2] = {{"", ""},    {"~", "~"},   {"^", "^"}, {"+'", "+"},
                                             {"o+", "+"}, {"o*'", "*"}, {"?", ""}};
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++)
        assert_contains(report_of(test_format("code-creation,JS,10,1,0x1000,256,f,0x9001,%s\n"
                                              "tick,0x1000,1,0,0x0,0\n",
                                              markers[i][0]))
                            .out,
                        test_format("  JS: %sf\n", markers[i][1]));
}

static void a_tick_goes_to_the_owner_at_that_moment(void **state)
{
    const reading report = report_of("code-creation,Stub,0,1,0x1000,256,A\n"
                                     "tick,0x10ff,1,0,0x0,0\n"
                                     "tick,0x1100,1,0,0x0,0\n"
                                     "code-delete,0x1000\n"
                                     "tick,0x1010,1,0,0x0,0\n"
                                     "code-creation,Stub,0,1,0x1000,256,B\n"
                                     "tick,0x1010,1,0,0x0,0\n"
                                     "code-move,0x1000,0x2000\n"
                                     "tick,0x1010,1,0,0x0,0\n"
                                     "tick,0x2010,1,0,0x0,0\n"
                                     "code-creation,Stub,0,1,0x20f0,256,A\n"
                                     "tick,0x2010,1,0,0x0,0\n"
                                     "tick,0x20f0,1,0,0x0,0\n");
    assert_int_equal(ticks_in(report, "JavaScript", "Stub: A"), 1);
    assert_int_equal(ticks_in(report, "JavaScript", "Stub: B"), 2);
    assert_int_equal(ticks_in(report, "JavaScript", "Stub: A {1}"), 1);
    assert_int_equal(ticks_in(report, "Summary", "Unaccounted"), 4);
}

static void a_new_name_renames_all_code_of_a_moved_function(void **state)
{
    const reading report =
        report_of(MAIN "tick,0x1000,1,0,0x0,0\n"
                       "sfi-move,0x9001,0x9101\n"
                       "code-creation,JS,10,1,0x2000,256,other a.js:2:1,0x9101,*\n"
                       "tick,0x1000,1,0,0x0,0\n");
    assert_int_equal(ticks_in(report, "JavaScript", "JS: ~main a.js:1:1"), 1);
    assert_int_equal(ticks_in(report, "JavaScript", "JS: ~other a.js:2:1"), 1);
}

static void ties_round_up_and_sort_by_utf16_descending(void **state)
{
    const reading report =
        report_of(test_format(MAIN "code-creation,Stub,0,1,0x2000,1,\\ud83d\\ude00\n"
                                   "code-creation,Stub,0,1,0x2001,1,\\uff21\n"
                                   "code-creation,Stub,0,1,0x2002,1,z\n"
                                   "tick,0x2000,1,0,0x0,0\n"
                                   "tick,0x2001,1,0,0x0,0\n"
                                   "tick,0x2002,1,0,0x0,0\n"
                                   "%s",
                              repeat("tick,0x1000,1,0,0x0,0\n", 13)));
    assert_contains(report.out, "     13   81.3%   81.3%  JS: ~main a.js:1:1\n"
                                "      1    6.3%    6.3%  Stub: Ａ\n"
                                "      1    6.3%    6.3%  Stub: 😀\n"
                                "      1    6.3%    6.3%  Stub: z\n");
}

static void the_tree_stops_at_its_depth_and_at_one_percent(void **state)
{
    const char *log =
        test_format(MAIN "code-creation,Stub,0,1,0x2000,1,rare\n"
                         "tick,0x2000,1,0,0x0,0\n"
                         "%s",
                    repeat("tick,0x1000,1,0,0x0,0,+1,+1,0x1000,-0x2,0x1000,0x1000,0x1000\n", 100));
    const char *tree = strstr(report_of(log).out, "ticks parent");
    assert_null(strstr(tree, "rare"));
    assert_contains(tree, "100.0%            JS: ~main a.js:1:1\n\n");
    assert_contains(report_of(log, .levels = 1).out, "99.0%  JS: ~main a.js:1:1\n\n");
}

static void hidden_code_gives_its_ticks_to_the_caller(void **state)
{
    static const char log[] = MAIN "code-creation,Builtin,0,1,0x2000,1,Call\n"
                                   "tick,0x2000,1,0,0x0,0,0x1000\n"
                                   "code-creation,Stub,0,1,0x2001,1,Add\n"
                                   "tick,0x2001,1,0,0x0,0,0x1000\n"
                                   "tick,0x2001,1,0,0x0,0,0x1000\n"
                                   "code-creation,Builtin,0,1,0x2002,1,KeyedLoadIC\n"
                                   "tick,0x2002,1,0,0x0,0,0x2001,0x1000\n"
                                   "code-creation,BytecodeHandler,0,1,0x2003,1,Star\n"
                                   "tick,0x2003,1,0,0x0,0,0x1000\n";
    const char *caller = "JS: ~main a.js:1:1";
    assert_int_equal(ticks_in(report_of(log), "JavaScript", caller), 1);
    assert_int_equal(ticks_in(report_of(log, .show_bytecode_handlers = true), "JavaScript", caller),
                     0);
    assert_int_equal(ticks_in(report_of(log, .hide_builtins = true), "JavaScript", caller), 2);
    assert_int_equal(ticks_in(report_of(log, .hide_stubs = true), "JavaScript", caller), 3);
    assert_int_equal(ticks_in(report_of(log, .hide_ics = true), "JavaScript", "Stub: Add"), 3);
}

static void filters_choose_ticks_by_state_timer_and_time(void **state)
{
    static const char log[] = MAIN "tick,0x1000,1000,0,0x0,0\n"
                                   "current-time,1500\n"
                                   "tick,0x1000,2000,0,0x0,1\n"
                                   "current-time,2500\n"
                                   "active-runtime-timer,Parse\n"
                                   "tick,0x1000,3000,0,0x0,2\n"
                                   "timer-event-start,X,3100\n"
                                   "current-time,3500\n"
                                   "active-runtime-timer,Other\n"
                                   "tick,0x1000,4000,0,0x0,8\n";
    const struct {
        jts_report_options options;
        unsigned total, excluded;
    } cases[] = {
        {{.states = JTS_STATES_GC}, 4, 3},
        {{.states = JTS_STATES_COMPILER}, 4, 4},
        {{.states = JTS_STATES_NOT_IDLE}, 4, 1},
        {{.runtime_timer = "Parse"}, 4, 3},
        {{.markers = JTS_MARKERS_FIRST_TO_LAST}, 2, 0},
        {{.markers = JTS_MARKERS_PAIRS}, 1, 0},
        {{.has_range = true, .from_ms = 2, .to_ms = 3}, 2, 0},
        {{.has_range = true, .from_ms = -INFINITY, .to_ms = 2, .distortion_ns = 399e3}, 3, 0},
        {{.has_range = true, .from_ms = -INFINITY, .to_ms = 2, .distortion_ns = 400e3}, 4, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_contains(report_with(log, cases[i].options).out,
                        test_format("(%u ticks, 0 unaccounted, %u excluded)", cases[i].total,
                                    cases[i].excluded));
}

static void the_2014_layout_has_quotes_hex_steps_and_its_own_states(void **state)
{
    const reading report =
        report_of("profiler,\"begin\",1\n"
                  "code-creation,LazyCompile,0,0x1000,16,\"a,\"\"b\"\" f.js:1\",0x9001,*\n"
                  "code-creation,Stub,0,0x101a,16,\"S\"\n"
                  "tick,0x1000,5,0,0x0,2,+1a\n",
                  .states = JTS_STATES_COMPILER);
    assert_contains(report.out, "LazyCompile: *a,\"b\" f.js:1\n      1  100.0%    Stub: S\n");
}

static void the_most_specific_name_wins_inside_a_library(void **state)
{
    static const char list[] = "[[\"blob\",73728,77824],[\"_Z4workv@@V1\",81920,82000]]";
    test_write(test_path("symbols.json"), list, strlen(list));
    const reading report = report_of("shared-library,/bin/host,0x10000,0x11000,0\n"
                                     "shared-library,/bin/host,0x10000,0x20000,0\n"
                                     "code-creation,Builtin,2,1,0x12000,64,InBlob\n"
                                     "code-creation,BytecodeHandler,2,1,0x13000,64,Bare\n"
                                     "code-creation,Callback,-2,1,0x14000,1,work\n"
                                     "code-creation,JS,10,1,0x15000,256,inside,0x9001,*\n"
                                     "code-creation,JS,10,1,0x20000,256,after,0x9011,*\n"
                                     "tick,0x12001,1,0,0x0,0\n"
                                     "tick,0x12100,1,0,0x0,0\n"
                                     "tick,0x13000,1,0,0x0,0\n"
                                     "tick,0x15000,1,0,0x0,0\n"
                                     "tick,0x1ffff,1,0,0x0,0\n"
                                     "tick,0x20000,1,0,0x0,0\n"
                                     "tick,0x1,1,1,0x14000,6,0x20000\n",
                                     .symbols = test_path("symbols.json"));
    assert_contains(report.out, "(7 ticks, 0 unaccounted");
    assert_int_equal(ticks_in(report, "C++", "Builtin: InBlob"), 1);
    assert_int_equal(ticks_in(report, "C++", "blob"), 1);
    assert_int_equal(ticks_in(report, "C++", "BytecodeHandler: Bare"), 1);
    assert_int_equal(ticks_in(report, "C++ entry points", "work()"), 1);
    assert_int_equal(ticks_in(report, "JavaScript", "JS: *inside"), 1);
    assert_int_equal(ticks_in(report, "JavaScript", "JS: *after"), 1);
    assert_int_equal(ticks_in(report, "Shared libraries", "/bin/host"), 1);
}

static void each_unaccounted_tick_has_a_reason(void **state)
{
    const reading report = report_of("new,CodeRange,0x40000000,0\n" MAIN "tick,0x0,1,0,0x0,0\n"
                                     "tick,0x1200,1,0,0x0,0\n"
                                     "tick,0x5f000000,1,0,0x0,0\n"
                                     "tick,0x70000000,1,0,0x0,0\n"
                                     "tick,0x70000000,1,0,0x0,0\n");
    assert_contains(report.out, "(5 ticks, 5 unaccounted");
    assert_contains(report.notes, "1 tick unaccounted: no address was sampled (line 3)");
    assert_contains(report.notes, "1 tick unaccounted: among generated code");
    assert_contains(report.notes, "1 tick unaccounted: in V8's code range");
    assert_contains(report.notes, "2 ticks unaccounted: outside every logged library");
}

/* The builtins fill two of V8's pages, so a copy in a range of 512 MiB starts at 0x7f001ff80000. */
static reading report_with_builtins(const char *more)
{
    return report_of(test_format("shared-library,[node],0x400000,0x500000,0\n"
                                 "new,CodeRange,0x7f0000000000,0\n"
                                 "code-creation,Builtin,2,1,0x410000,100,First\n"
                                 "code-creation,Builtin,2,1,0x410080,300000,Last\n"
                                 "%s",
                                 more));
}

static void the_unlogged_copy_of_the_builtins_is_named(void **state)
{
    const reading report = report_with_builtins("tick,0x7f001ff80063,1,0,0x0,0,0x7f001ff80080\n"
                                                "tick,0x410000,2,0,0x7f001ff80070,0\n");
    assert_contains(report.out, "(2 ticks, 0 unaccounted");
    assert_int_equal(ticks_in(report, "C++", "Builtin: First"), 2);
    assert_contains(report.out, "50.0%    Builtin: Last\n");
    assert_contains(report.notes, "1 tick in V8's unlogged copy");
    assert_contains(report_with_builtins("tick,0x7f0007f80000,1,0,0x0,0\n").out, " 0 unaccounted");
}

static void a_copy_that_the_log_contradicts_is_not_guessed(void **state)
{
    static const char *const around[][2] = {
        {"", "tick,0x7f001ff80064,2,0,0x0,0\r\n"},
        {"", "tick,0x410000,2,0,0x0,0,0x7f001ff7ffff\n"},
        {"", "tick,0x7f001fffff00,2,0,0x0,0\n"},
        {"code-creation,Stub,2,1,0x7f001ff00000,8,Near\n", ""},
        {"shared-library,[other],0x7f001ffc0000,0x7f0020000000,0\n", ""},
        {"code-creation,Builtin,2,1,0x48ff00,250,Fills the page or not\n", ""},
        {"new,CodeRange,0x7f0000001000,536866816\n", ""},
    };
    for (size_t i = 0; i < sizeof around / sizeof *around; i++) {
        const reading report = report_with_builtins(
            test_format("%stick,0x7f001ff80000,1,0,0x0,0\n%s", around[i][0], around[i][1]));
        assert_contains(report.notes, "unaccounted");
        assert_null(strstr(report.notes, "named after"));
    }
}

static void addresses_above_53_bits_are_exact(void **state)
{
    const reading report = report_of("code-creation,Stub,0,1,0xFFFF800000000001,1,High\n"
                                     "tick,0xffff800000000001,1,0,0x0,0\n"
                                     "tick,0xffff800000000002,1,0,0x0,0\n");
    assert_contains(report.out, "(2 ticks, 1 unaccounted");
}

/* Random code events over a few slots, beside a model that keeps each slot's owner. */
static void counts_match_a_plain_model(void **state)
{
    enum { SLOTS = 24, EVENTS = 3000 };
    static unsigned expected[EVENTS + 1];
    unsigned owner[SLOTS] = {0};
    uint64_t seed = 7;
    FILE *log = fopen(test_path("random.log"), "w");
    require(log);
    for (unsigned event = 1; event <= EVENTS; event++) {
        const unsigned slot = test_random(&seed) % SLOTS;
        const unsigned other = test_random(&seed) % SLOTS;
        const unsigned choice = test_random(&seed) % 16;
        if (choice == 0) {
            fprintf(log, "code-creation,Stub,0,1,0x1%02x00,256,s%u\n", slot, owner[slot] = event);
        } else if (choice == 1 && owner[slot] && slot != other) {
            fprintf(log, "code-move,0x1%02x00,0x1%02x00\n", slot, other);
            owner[other] = owner[slot];
            owner[slot] = 0;
        } else {
            fprintf(log, "tick,0x1%02x%02x,1,0,0x0,0,0x1%02x00\n", slot, event % 256, other);
            expected[owner[slot]]++;
        }
    }
    fclose(log);
    const reading report =
        read_path(test_path("random.log"), JTS_REPORT_TEXT, (jts_report_options){0});
    assert_int_equal(ticks_in(report, "Summary", "Unaccounted"), expected[0]);
    for (unsigned event = 1; event <= EVENTS; event++)
        if (expected[event])
            assert_int_equal(ticks_in(report, "JavaScript", test_format("Stub: s%u", event)),
                             expected[event]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_kept_whole),
        cmocka_unit_test(a_function_with_no_tail_does_not_swallow_what_follows),
        cmocka_unit_test(every_marker_gives_its_tier),
        cmocka_unit_test(a_tick_goes_to_the_owner_at_that_moment),
        cmocka_unit_test(a_new_name_renames_all_code_of_a_moved_function),
        cmocka_unit_test(ties_round_up_and_sort_by_utf16_descending),
        cmocka_unit_test(the_tree_stops_at_its_depth_and_at_one_percent),
        cmocka_unit_test(hidden_code_gives_its_ticks_to_the_caller),
        cmocka_unit_test(filters_choose_ticks_by_state_timer_and_time),
        cmocka_unit_test(the_2014_layout_has_quotes_hex_steps_and_its_own_states),
        cmocka_unit_test(the_most_specific_name_wins_inside_a_library),
        cmocka_unit_test(each_unaccounted_tick_has_a_reason),
        cmocka_unit_test(the_unlogged_copy_of_the_builtins_is_named),
        cmocka_unit_test(a_copy_that_the_log_contradicts_is_not_guessed),
        cmocka_unit_test(addresses_above_53_bits_are_exact),
        cmocka_unit_test(counts_match_a_plain_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
