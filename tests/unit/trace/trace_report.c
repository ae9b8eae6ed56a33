/* Reports of traces that are put together here from docs/tracing.md, without the library's writer.
 * Version 1 must open in every later release. */
#include "support.h"

#include "base/writer.h"

#define REPORT TEST_PROGRAM("jitscope") " report"

enum { ENTRY = 1, RETURN = 2, UNWIND = 3, BLOCK = 4096 };

static jts_writer file;
static int last_function;

static void begin_file(unsigned version, uint64_t end_ticks, uint64_t lost)
{
    const double ns_per_tick = 1e6;
    file.size = 0;
    jts_put_text(&file, "JTSTRACE");
    jts_put_int(&file, version, 4);
    jts_put_int(&file, 77, 4);
    jts_put_int(&file, 5000, 8);
    jts_put(&file, &ns_per_tick, 8);
    jts_put_int(&file, end_ticks, 8);
    jts_put_int(&file, lost, 8);
}

static void begin_chunk(unsigned stream, unsigned sequence)
{
    jts_put_padding(&file, BLOCK, 0);
    jts_put_text(&file, "CHNK");
    jts_put_int(&file, BLOCK, 4);
    jts_put_int(&file, stream, 4);
    jts_put_int(&file, sequence, 4);
}

static void begin_thread(unsigned stream, unsigned thread)
{
    begin_chunk(stream, 0);
    last_function = 0;
    jts_put_uleb(&file, 4);
    jts_put_uleb(&file, thread);
}

static void describe(const char *name)
{
    jts_put(&file, "\x08\x00\x04\x07", 4); /* an optimised function at line 7 */
    jts_put_uleb(&file, strlen(name));
    jts_put_text(&file, name);
    jts_put_text(&file, "\x03"
                        "a.x");
}

static void event(unsigned milliseconds_later, unsigned kind, int function)
{
    const int step = function - last_function;
    jts_put_uleb(&file, milliseconds_later << 2 | kind);
    jts_put_uleb(&file, (uint64_t)(step < 0 ? -2 * step - 1 : 2 * step));
    last_function = function;
}

static test_result report(const char *flags)
{
    jts_put_padding(&file, BLOCK, 0);
    test_write(test_path("t"), file.bytes, file.size);
    return test_run(REPORT " %s t", flags);
}

/* main 0-100 { f 10-70 { f 20-50 { g 30-40, unwound } } } */
static void put_recursion(const char *g)
{
    begin_file(1, 100, 0);
    begin_thread(0, 78);
    describe("main");
    describe("f");
    event(0, ENTRY, 1);
    event(10, ENTRY, 2);
    event(10, ENTRY, 2);
    begin_chunk(0, 1);
    describe(g);
    event(10, ENTRY, 3);
    event(10, UNWIND, 3);
    event(10, RETURN, 2);
    event(20, RETURN, 2);
    event(30, RETURN, 1);
}

static void recursion_is_counted_once(void **state)
{
    (void)state;
    put_recursion("g");
    const test_result result = report("");
    assert_string_equal(result.err, "");
    assert_string_equal(
        result.out,
        "Call trace from t, (4 calls, 1 thread, 100.000 ms in calls, 0 events lost).\n"
        "\n [Functions]:\n"
        "         calls       self ms    self      total ms   total  name\n"
        "             2        50.000   50.0%        60.000   60.0%  *f a.x:7\n"
        "             1        40.000   40.0%       100.000  100.0%  *main a.x:7\n"
        "             1        10.000   10.0%        10.000   10.0%  *g a.x:7  (1 did not return)\n"
        "\n [Callers]:\n"
        "         calls  name\n"
        "             2  *f a.x:7\n"
        "             1    *f a.x:7\n"
        "             1    *main a.x:7\n\n"
        "             1  *main a.x:7\n"
        "             1    (unregistered code)\n\n"
        "             1  *g a.x:7\n"
        "             1    *f a.x:7\n");
}

static void exports_carry_the_same_times(void **state)
{
    (void)state;
    put_recursion("g");
    const char *folded = report("--format=folded").out;
    assert_contains(folded, " 40000000\n");
    assert_contains(folded, " 30000000\n");
    const char *json = report("--format=trace-json").out;
    assert_contains(
        json,
        "{\"ph\":\"B\",\"pid\":77,\"tid\":78,\"ts\":30000.000,\"name\":\"*g a.x:7\"},\n"
        "{\"ph\":\"E\",\"pid\":77,\"tid\":78,\"ts\":40000.000,\"args\":{\"returned\":false}}");
}

static void a_hostile_name_stays_text(void **state)
{
    (void)state;
    put_recursion("a\"\n\x1b[2J\xff");
    assert_contains(report("").out, "*a\"\\n\\x1b[2J");
    assert_contains(report("--format=trace-json").out, "\"*a\\\"\\n\\u001B[2J");
}

static void exits_out_of_order_are_explained(void **state)
{
    (void)state;
    begin_file(1, 0, 3);
    begin_thread(0, 78);
    describe("host");
    describe("coroutine");
    event(0, ENTRY, 1);
    event(1, ENTRY, 2);
    event(1, RETURN, 1);
    event(1, RETURN, 2);
    const test_result result = report("");
    assert_contains(result.out, "2.000  100.0%  *host");
    assert_contains(result.err, "was killed");
    assert_contains(result.err, "3 events lost");
    assert_contains(result.err, "1 call with no exit");
    assert_contains(result.err, "1 exit with no entry");
}

static void a_trace_cut_at_any_byte_gives_its_whole_records(void **state)
{
    (void)state;
    put_recursion("g");
    unsigned calls_before = 3;
    for (size_t size = 2 * BLOCK; size <= file.size; size += size < 2 * BLOCK + 16 ? 8 : 3) {
        test_write(test_path("t"), file.bytes, size);
        const test_result result = test_run(REPORT " t");
        assert_int_equal(result.status, 0);
        const unsigned calls = (unsigned)(strchr(result.out, '(')[1] - '0');
        assert_in_range(calls, calls_before, 4);
        calls_before = calls;
        if (size > 2 * BLOCK)
            assert_contains(result.err, "cut short");
    }
    assert_int_equal(calls_before, 4);
}

static void damage_to_one_thread_leaves_the_others(void **state)
{
    (void)state;
    put_recursion("g");
    jts_put_padding(&file, BLOCK, 0);
    jts_put_int(&file, 0, 1); /* a chunk that was never begun */
    begin_thread(1, 79);
    event(1, ENTRY, 9);
    const test_result result = report("");
    assert_contains(result.out, "(4 calls, 2 threads");
    assert_contains(result.err, "1 chunk skipped");
}

static void counts_add_up_across_threads_and_have_no_times(void **state)
{
    (void)state;
    begin_file(1, 1, 0);
    for (unsigned thread = 0; thread < 2; thread++) {
        begin_thread(thread, 78 + thread);
        describe("f");
        jts_put(&file, "\x0c\x01\x00", 3);
        jts_put_padding(&file, 8, 0);
        jts_put_int(&file, 3000000000, 8);
    }
    assert_contains(report("").out, "  6000000000  *f a.x:7\n");
    const test_result result = report("--format=trace-json");
    assert_int_not_equal(result.status, 0);
    assert_contains(result.err, "holds counts only");
    assert_string_equal(result.out, "");
}

static void an_empty_trace_is_told_from_one_cut_short(void **state)
{
    (void)state;
    begin_file(1, 1, 0);
    assert_contains(report("--format=folded").err, "no call was recorded");
    const test_result cut = test_run("head -c 100 t | " REPORT " -");
    assert_string_equal(
        cut.err, "jitscope: standard input is cut short; every whole record in it was read\n");
}

static void a_later_version_is_refused_by_number(void **state)
{
    (void)state;
    begin_file(2, 1, 0);
    const test_result result = report("");
    assert_int_not_equal(result.status, 0);
    assert_contains(result.err, "version 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_is_counted_once),
        cmocka_unit_test(exports_carry_the_same_times),
        cmocka_unit_test(a_hostile_name_stays_text),
        cmocka_unit_test(exits_out_of_order_are_explained),
        cmocka_unit_test(a_trace_cut_at_any_byte_gives_its_whole_records),
        cmocka_unit_test(damage_to_one_thread_leaves_the_others),
        cmocka_unit_test(counts_add_up_across_threads_and_have_no_times),
        cmocka_unit_test(an_empty_trace_is_told_from_one_cut_short),
        cmocka_unit_test(a_later_version_is_refused_by_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
