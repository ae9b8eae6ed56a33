#include "support.h"

#include "sink/spans.h"

#include <string.h>

static jts_runtime *runtime;
static const char *tables;

static void describe_tables(const jts_code_event *event, void *user)
{
    const jts_code *code = event->code;
    tables = test_format("%s", code->file ? code->file : "-");
    for (size_t i = 0; i < code->line_count; i++)
        tables = test_format("%s %u:%u", tables, code->lines[i].offset, code->lines[i].line);
    for (size_t i = 0; i < code->inlined_count; i++) {
        const jts_inlined *range = &code->inlined[i];
        tables = test_format("%s %s[%u+%u %s:%u from %u]", tables, range->name, range->offset,
                             range->size, range->file ? range->file : "-", range->line,
                             range->call_line);
    }
}

static int set_up(void **state)
{
    runtime = test_runtime(NULL);
    return jts_listener_add(runtime, describe_tables, NULL, false);
}

static int tear_down(void **state)
{
    return jts_runtime_destroy(runtime);
}

static jts_source *add_source(const char *file, const char *text, jts_source_unit unit)
{
    jts_source *source;
    assert_ok(jts_source_add(runtime, file, text, strlen(text), unit, &source));
    return source;
}

static jts_recording *start(jts_source *source)
{
    jts_recording *recording;
    assert_ok(jts_recording_start(runtime, source, &recording));
    return recording;
}

static const jts_code function = {.name = "f", .address = 0x100, .size = 20};

static void recorded_lines_are_sorted_merged_and_follow_a_move(void **state)
{
    static const jts_line pairs[] = {{0, 5}, {12, 9}, {4, 6}, {4, 7}, {8, 7}, {20, 1}};
    jts_recording *recording = start(NULL);
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        assert_ok(jts_recording_add(recording, pairs[i].offset, pairs[i].line));
    assert_ok(jts_recording_end(recording, &function));
    assert_string_equal(tables, "- 0:5 4:7 12:9");

    jts_code_info info;
    tables = "";
    assert_ok(jts_code_moved(runtime, 0x100, 0x200));
    assert_string_equal(tables, "- 0:5 4:7 12:9");
    require(jts_code_lookup(runtime, 0x20b, &info, NULL, 0) && info.line == 7);
}

static void offsets_become_lines_in_each_unit_and_line_ending(void **state)
{
    static const char text[] = "\xef\xbb\xbf\xc3\xa9\r\n\xf0\x9f\x98\x80\rb\n\nc";
    static const char *const lines[] = {[JTS_SOURCE_BYTES] = "111111122222334550",
                                        [JTS_SOURCE_CODE_POINTS] = "111122334550",
                                        [JTS_SOURCE_UTF16] = "1111222334550"};
    for (unsigned unit = 0; unit <= JTS_SOURCE_UTF16; unit++) {
        const jts_source *source = add_source("a.js", text, unit);
        for (uint32_t offset = 0; lines[unit][offset]; offset++)
            assert_int_equal(jts_source_line(source, offset), lines[unit][offset] - '0');
    }
    assert_int_equal(jts_source_line(add_source("empty", "", JTS_SOURCE_BYTES), 0), 1);
}

static void inlined_functions_bring_their_own_sources(void **state)
{
    jts_source *outer = add_source("a.js", "1\n2\n3\n", JTS_SOURCE_BYTES);
    jts_source *inner = add_source("b.js", "\n\n\n\n\n\n\n\n", JTS_SOURCE_BYTES);
    jts_recording *recording = start(outer);
    assert_ok(jts_recording_add(recording, 0, 1));
    assert_ok(jts_recording_enter(
        recording, 2, &(jts_inlined_call){"g", inner, .position = 5, .call_position = 4}));
    jts_source_remove(outer);
    jts_source_remove(inner);
    assert_ok(jts_recording_enter(
        recording, 2,
        &(jts_inlined_call){"h", .file = "c.js", .position = 40, .call_position = 6}));
    assert_ok(jts_recording_add(recording, 4, 41));
    assert_ok(jts_recording_leave(recording, 6));
    assert_ok(jts_recording_add(recording, 8, 7));
    assert_ok(jts_recording_leave(recording, 10));
    assert_ok(jts_recording_enter(recording, 12, &(jts_inlined_call){"empty", .call_position = 2}));
    assert_ok(jts_recording_leave(recording, 12));
    assert_ok(jts_recording_end(recording, &function));
    assert_string_equal(tables, "a.js 0:1 2:40 4:41 6:7 8:8 10:3 12:2 "
                                "g[2+8 b.js:6 from 3] h[2+4 c.js:40 from 7]");
}

/* The leak checker has the last word on these. */
static void bad_and_abandoned_recordings_leave_nothing(void **state)
{
    jts_source *source = add_source("a.js", "ab\n", JTS_SOURCE_BYTES);
    const jts_inlined_call call = {"g", source};
    jts_recording *recordings[4];
    for (size_t i = 0; i < 4; i++) {
        recordings[i] = start(source);
        assert_fails(jts_recording_leave(recordings[i], 0), JTS_ERR_ARGUMENT, "no inlined");
        assert_ok(jts_recording_enter(recordings[i], 4, &call));
        assert_ok(jts_recording_add(recordings[i], 21, 3));
    }
    assert_fails(jts_recording_add(recordings[0], 0, 4), JTS_ERR_ARGUMENT, "past the end of a.js");
    assert_fails(jts_recording_leave(recordings[0], 3), JTS_ERR_ARGUMENT, "cannot end at 3");
    assert_fails(jts_recording_end(recordings[0], &function), JTS_ERR_ARGUMENT, "never left");
    assert_ok(jts_recording_leave(recordings[1], 8));
    assert_fails(jts_recording_end(recordings[1], &function), JTS_ERR_ARGUMENT, "past its 20");
    jts_recording_abandon(recordings[2]);
    jts_recording_abandon(NULL);
    require(!jts_code_overlaps(runtime, 0, SIZE_MAX));
}

static void check_spans(const jts_code_event *event, void *user)
{
    const jts_code *code = event->code;
    size_t covered = 0;
    jts_spans spans;
    for (jts_spans_begin(&spans, code, NULL); jts_spans_next(&spans);) {
        require(spans.start == covered && spans.end > covered);
        for (; covered < spans.end; covered++) {
            const jts_inlined *chain[JTS_INLINED_MAX_DEPTH];
            require(jts_code_inlined_at(code, covered, chain, JTS_INLINED_MAX_DEPTH) ==
                    spans.depth);
            assert_memory_equal(chain, spans.chain, spans.depth * sizeof(void *));
            assert_int_equal(spans.line, jts_code_line_at(code, covered));
            assert_int_equal(spans.depth, ((const size_t *)user)[covered]);
        }
    }
    assert_int_equal(covered, code->size);
}

static void spans_agree_with_random_recordings_at_every_byte(void **state)
{
    enum { SIZE = 60 };
    size_t depths[SIZE];
    uint64_t seed = 11;
    assert_ok(jts_listener_remove(runtime, describe_tables, NULL));
    assert_ok(jts_listener_add(runtime, check_spans, depths, false));
    for (jts_addr address = 0; address < 300 * SIZE; address += SIZE) {
        jts_recording *recording = start(NULL);
        size_t depth = 0;
        for (uint32_t offset = 0; offset < SIZE;) {
            const uint32_t choice = (uint32_t)(test_random(&seed) % 10);
            if (choice == 0 && ++depth)
                assert_ok(jts_recording_enter(recording, offset, &(jts_inlined_call){"g"}));
            else if (choice < 3 && depth && depth--)
                assert_ok(jts_recording_leave(recording, offset));
            else if (choice < 5)
                assert_ok(jts_recording_add(recording, offset, choice + offset % 2));
            else
                depths[offset++] = depth;
        }
        while (depth--)
            assert_ok(jts_recording_leave(recording, SIZE));
        assert_ok(jts_recording_end(recording, &(jts_code){"f", address, SIZE}));
    }
}

int main(void)
{
#define WITH_RUNTIME(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_RUNTIME(recorded_lines_are_sorted_merged_and_follow_a_move),
        WITH_RUNTIME(offsets_become_lines_in_each_unit_and_line_ending),
        WITH_RUNTIME(inlined_functions_bring_their_own_sources),
        WITH_RUNTIME(bad_and_abandoned_recordings_leave_nothing),
        WITH_RUNTIME(spans_agree_with_random_recordings_at_every_byte)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
