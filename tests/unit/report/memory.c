/* Counts and fails the library's allocations, through the linker's --wrap. */
#include "reading.h"

#include <stdlib.h>

static size_t bytes_asked;
static size_t calls;
static size_t failing_call;

static bool grant(size_t size)
{
    bytes_asked += size;
    return ++calls != failing_call;
}

#define WRAP(name, size, parameters, arguments)                                                    \
    void *__real_##name parameters; /* NOLINT(bugprone-macro-parentheses): a parameter list */     \
    void *__wrap_##name parameters  /* NOLINT(bugprone-macro-parentheses): a parameter list */     \
    {                                                                                              \
        return grant(size) ? __real_##name arguments : NULL;                                       \
    }
WRAP(malloc, size, (size_t size), (size))
WRAP(calloc, count *size, (size_t count, size_t size), (count, size))
WRAP(realloc, size, (void *old, size_t size), (old, size))
WRAP(reallocarray, count *size, (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, strlen(text), (const char *text), (text))

/* A format, or else a profile. */
enum { AS_PROFILE = -1 };

static jts_status read_as(const char *path, int format, const jts_report_options *options)
{
    if (format != AS_PROFILE)
        return jts_report_write(path, (jts_report_format)format, options, "/dev/null");
    jts_profile *profile;
    const jts_status status = jts_report_read(path, options, &profile);
    jts_profile_release(profile);
    return status;
}

static size_t bytes_for(unsigned ticks, int format, const jts_report_options *options)
{
    const char *path = log_file("code-creation,JS,13,1,0x1000,256,f a.js:1:1,0x9001,*\n"
                                "code-creation,JS,13,1,0x1100,256,g a.js:2:1,0x9011,*\n"
                                "current-time,0\n");
    FILE *log = fopen(path, "a");
    require(log);
    for (unsigned i = 0; i < ticks; i++)
        fprintf(log, "tick,0x%x,%u,0,0x0,0,0x%x,0x1000\n", 0x1000 + i % 512, i, 0x1000 + i % 509);
    fputs("current-time,1\n", log);
    fclose(log);
    bytes_asked = 0;
    assert_ok(read_as(path, format, options));
    return bytes_asked;
}

static void memory_does_not_grow_with_ticks_in_any_time_window(void **state)
{
    static const struct {
        int format;
        jts_report_options options;
    } cases[] = {{JTS_REPORT_TEXT, {.has_range = true, .from_ms = 1, .to_ms = 90}},
                 {JTS_REPORT_TEXT, {.markers = JTS_MARKERS_FIRST_TO_LAST}},
                 {JTS_REPORT_PREPROCESS, {0}},
                 {AS_PROFILE, {.without_samples = true}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const size_t few = bytes_for(4000, cases[i].format, &cases[i].options);
        assert_in_range(bytes_for(40000, cases[i].format, &cases[i].options), 1, few + 4096);
    }
}

/* Each random tick has a chain of its own. Those that are printed come last, when the tree is full.
 */
static size_t bytes_for_chains(unsigned ticks)
{
    enum { FUNCTIONS = 500 };
    FILE *log = fopen(test_path("chains.log"), "w");
    require(log);
    for (unsigned i = 0; i < FUNCTIONS + 3; i++)
        fprintf(log, "code-creation,Stub,0,1,%u,1,f%u\n", i + 1, i);
    uint64_t seed = 3;
    for (unsigned i = 0; i < ticks; i++) {
        unsigned at[6];
        for (size_t level = 0; level < 6; level++)
            at[level] = 1 + (unsigned)(test_random(&seed) % FUNCTIONS);
        fprintf(log, "tick,%u,1,0,0,0,%u,%u,%u,%u,%u\n", at[0], at[1], at[2], at[3], at[4], at[5]);
    }
    for (unsigned i = 0; i < 2000; i++)
        fprintf(log, "tick,501,1,0,0,0,502,%u,503\n", i < 1500 ? 1 : i < 1520 ? 2 : i % 480 + 3);
    fclose(log);
    bytes_asked = 0;
    const reading report =
        read_path(test_path("chains.log"), JTS_REPORT_TEXT, (jts_report_options){0});
    assert_contains(report.out, "Stub: f500\n"
                                "   2000  100.0%    Stub: f501\n"
                                "   1500   75.0%      Stub: f0\n"
                                "   1500  100.0%        Stub: f502\n"
                                "     20    1.0%      Stub: f1\n"
                                "     20  100.0%        Stub: f502\n\n");
    return bytes_asked;
}

static void memory_does_not_grow_with_chains_that_are_not_printed(void **state)
{
    const size_t few = bytes_for_chains(14000);
    assert_in_range(bytes_for_chains(42000), 1, few + few / 20);
}

static void each_failed_allocation_is_an_error(void **state)
{
    static const char *const logs[] = {TEST_SOURCE_DIR "/tests/unit/report/seeds/v8.log",
                                       TEST_SOURCE_DIR "/tests/unit/report/seeds/format-1.log"};
    static const int formats[] = {JTS_REPORT_TEXT, JTS_REPORT_PREPROCESS, AS_PROFILE};
    const jts_report_options options = {.sysroot = "/nowhere"};
    for (size_t i = 0; i < 2 * sizeof formats / sizeof *formats; i++) {
        for (failing_call = 1;; failing_call++) {
            calls = 0;
            const jts_status status = read_as(logs[i % 2], formats[i / 2], &options);
            if (calls < failing_call) {
                assert_ok(status);
                break;
            }
            assert_int_not_equal(status, JTS_OK);
        }
        assert_true(failing_call > 20);
    }
    failing_call = 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_does_not_grow_with_ticks_in_any_time_window),
        cmocka_unit_test(memory_does_not_grow_with_chains_that_are_not_printed),
        cmocka_unit_test(each_failed_allocation_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
