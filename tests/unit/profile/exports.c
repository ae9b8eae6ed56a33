#include "fixture.h"

#include <jitscope/export.h>

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Uncompressed, with a space for each NUL. Valid until the next call. */
static const char *exported(const jts_profile *profile, jts_export_format format,
                            const jts_export_options *options)
{
    static char text[1 << 23];
    assert_ok(jts_profile_export(profile, format, test_path("export"), options));
    gzFile file = gzopen(test_path("export"), "rb");
    const int size = gzread(file, text, sizeof text - 1);
    require(size >= 0 && gzeof(file) && gzclose(file) == Z_OK);
    for (char *nul = text; (nul = memchr(nul, '\0', (size_t)(text + size - nul)));)
        *nul = ' ';
    text[size] = '\0';
    return text;
}

static void folded_has_one_intact_line_for_each_stack(void **state)
{
    (void)state;
    jts_profile *profile = mixed_profile();
    assert_string_equal(exported(profile, JTS_EXPORT_FOLDED, NULL),
                        "main;fib 100\n"
                        "main;fib;fib 300\n"
                        "main;fib;add 150\n"
                        "main;fib;sort 40\n"
                        "main;secret 70\n"
                        "main;secret;sort 35\n"
                        "main;secret;fib 25\n"
                        "main;</script><img src=x onerror=alert(1)> 60\n"
                        "main;a:b 50\n"
                        "main;trace_7 30\n"
                        "main;caf\xc3\xa9, \"q\"\\\xef\xbf\xbd 20\n"
                        "(garbage collector) 80\n"
                        "(program) 20\n"
                        "secret 15\n"
                        "(idle) 5\n");
    const char *apart =
        exported(profile, JTS_EXPORT_FOLDED, &(jts_export_options){.separate_tiers = true});
    assert_contains(apart, "main;fib [interpreted] 100\n");
    assert_contains(apart, "main;fib [optimized];add [inlined] 150\n");
    jts_profile_release(profile);
}

static void functions_that_share_a_name_or_lack_one_stay_apart(void **state)
{
    (void)state;
    const jts_symbol symbols[] = {{.name = "main", .file = "/bin/vm", .kind = JTS_SYMBOL_NATIVE},
                                  {.name = "main", .file = "a.js"},
                                  {.name = "run", .file = "a.js", .line = 1},
                                  {.name = "run", .file = "b.js", .line = 2, .column = 3},
                                  {.name = "", .file = "c.js", .line = 4},
                                  {.name = "_ZN2vm4stepEi", .kind = JTS_SYMBOL_NATIVE}};
    jts_profile *profile;
    assert_ok(jts_profile_create("", JTS_UNIT_TICKS, &profile));
    uint32_t node = 0;
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++)
        node = jts_tree_child(&profile->tree, node, jts_profile_symbol(profile, &symbols[i]));
    profile->tree.nodes.items[node].weight.self = 1;
    assert_ok(jts_profile_finish(profile));
    assert_string_equal(
        exported(profile, JTS_EXPORT_FOLDED, NULL),
        "main vm;main;run a.js:1;run b.js:2:3;(anonymous) c.js:4;vm::step(int) 1\n");
    jts_profile_release(profile);
}

static void no_export_holds_a_byte_of_another_origin(void **state)
{
    (void)state;
    jts_profile *whole = mixed_profile();
    jts_profile *ours;
    jts_profile *theirs;
    assert_ok(jts_profile_view(whole, &(jts_profile_view_options){.token = TOKEN_OURS}, &ours));
    assert_ok(jts_profile_view(ours, &(jts_profile_view_options){.token = TOKEN_THEIRS}, &theirs));
    for (jts_export_format format = 0; format <= JTS_EXPORT_HTML; format++) {
        assert_contains(exported(whole, format, NULL), "secret");
        assert_contains(exported(ours, format, NULL), "fib");
        assert_null(strstr(exported(ours, format, NULL), "secret"));
        assert_null(strstr(exported(theirs, format, NULL), "fib"));
        assert_null(strstr(exported(theirs, format, NULL), "app.js"));
    }
    jts_profile_release(whole);
    jts_profile_release(ours);
    jts_profile_release(theirs);
}

static void empty_deep_and_traced_profiles_export_in_every_format(void **state)
{
    (void)state;
    jts_profile *profiles[] = {wide_profile(0), deep_profile(100000), traced_profile()};
    const size_t samples[] = {0, 100001, 10000};
    for (size_t i = 0; i < 3; i++) {
        json_t *json = json_loads(exported(profiles[i], JTS_EXPORT_CPUPROFILE, NULL), 0, NULL);
        require(json);
        assert_int_equal(json_array_size(json_object_get(json, "samples")), samples[i]);
        assert_int_equal(json_array_size(json_object_get(json, "timeDeltas")), samples[i]);
        json_decref(json);
        assert_contains(exported(profiles[i], JTS_EXPORT_PPROF, NULL), "count");
        assert_contains(exported(profiles[i], JTS_EXPORT_HTML, NULL), "</html>");
    }
    assert_string_equal(exported(profiles[0], JTS_EXPORT_FOLDED, NULL), "");
    assert_contains(exported(profiles[1], JTS_EXPORT_FOLDED, NULL),
                    "down;(deeper frames);bottom 1");
    assert_contains(exported(profiles[2], JTS_EXPORT_FOLDED, NULL), "main;work;work 3000000\n");
    for (size_t i = 0; i < 3; i++)
        jts_profile_release(profiles[i]);
}

/* Ticks in GC and idle by turns, one a millisecond but for a pause of a second before the last. */
static const char *paused_cpuprofile(jts_clock clock, uint32_t thread_count)
{
    jts_profile *profile;
    assert_ok(jts_profile_create("", JTS_UNIT_TICKS, &profile));
    profile->keep_samples = true;
    profile->data.summary.clock = clock;
    profile->data.summary.interval_ns = 1000000;
    for (uint32_t i = 0; i < 4; i++) {
        const jts_resolved_tick tick = {.time_ns = UINT64_C(1000000) * (i < 3 ? i + 1 : 1003),
                                        .thread = i % thread_count,
                                        .state = i % 2 ? JTS_STATE_IDLE : JTS_STATE_GC};
        jts_profile_add_tick(profile, &tick);
    }
    assert_ok(jts_profile_finish(profile));
    const char *text = exported(profile, JTS_EXPORT_CPUPROFILE, NULL);
    jts_profile_release(profile);
    return text;
}

static void a_cpuprofile_gives_no_function_a_sleep_or_another_threads_time(void **state)
{
    (void)state;
    const char *even = "[1000,1000,1000,1000],\n\"startTime\":0,\"endTime\":4000}";
    assert_contains(paused_cpuprofile(JTS_CLOCK_WALL, 1), "[1000,1000,1000,1000000]");
    assert_contains(paused_cpuprofile(JTS_CLOCK_CPU, 1), even);
    assert_contains(paused_cpuprofile(JTS_CLOCK_CPU, 1), "[2,3,2,3]");
    const char *threads = paused_cpuprofile(JTS_CLOCK_WALL, 2);
    assert_contains(threads, even);
    require(strstr(threads, "[2,2,3,3]") || strstr(threads, "[3,3,2,2]"));
}

static void the_page_takes_sources_from_the_log_or_a_regular_file(void **state)
{
    (void)state;
    jts_profile *profile = mixed_profile();
    assert_contains(exported(profile, JTS_EXPORT_HTML, NULL), "[1,\"function fib(n) {\"]");
    assert_contains(exported(profile, JTS_EXPORT_HTML, NULL), "[8,\"  return a + b; }\"]");
    const char *file = test_path("app.js");
    require(unlink(file) == 0 && mkfifo(file, 0600) == 0);
    assert_contains(exported(profile, JTS_EXPORT_HTML, NULL), "\"text\":[]");
    jts_profile_add_source(profile, file, "one\ntwo\rthree", 13);
    assert_contains(exported(profile, JTS_EXPORT_HTML, NULL),
                    "[[1,\"one\"],[2,\"two\"],[3,\"three\"]]");
    unlink(file);
    jts_profile_release(profile);
}

static void a_failed_write_leaves_the_old_file_and_no_other(void **state)
{
    (void)state;
    jts_profile *profile = mixed_profile();
    require(mkdir(test_path("small"), 0700) == 0);
    test_write(test_path("small/old"), "old", 3);
    struct rlimit usual;
    require(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    for (jts_export_format format = 0; format <= JTS_EXPORT_HTML; format++) {
        require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max}) == 0);
        const jts_status old = jts_profile_export(profile, format, test_path("small/old"), NULL);
        const jts_status new = jts_profile_export(profile, format, test_path("small/new"), NULL);
        require(setrlimit(RLIMIT_FSIZE, &usual) == 0);
        assert_int_equal(old, JTS_ERR_SYSTEM);
        assert_fails(new, JTS_ERR_SYSTEM, "small/new: File too large");
        assert_fails(jts_profile_export(profile, format, "/dev/full", NULL), JTS_ERR_SYSTEM,
                     "No space left");
    }
    assert_string_equal(test_run("ls -A small; cat small/old").out, "old\nold");
    assert_fails(jts_profile_export(profile, JTS_EXPORT_HTML, test_path("no/page"), NULL),
                 JTS_ERR_SYSTEM, "no/page: No such file");
    assert_fails(jts_profile_export(profile, JTS_EXPORT_HTML, test_path("small"), NULL),
                 JTS_ERR_SYSTEM, "Is a directory");
    jts_profile_release(profile);
}

static void links_permissions_and_pipes_are_kept(void **state)
{
    (void)state;
    jts_profile *profile = traced_profile();
    require(test_run("ln -s target link").status == 0);
    assert_ok(jts_profile_export(profile, JTS_EXPORT_HTML, test_path("link"), NULL));
    require(chmod(test_path("target"), 0660) == 0);
    assert_ok(jts_profile_export(profile, JTS_EXPORT_FOLDED, test_path("link"), NULL));
    assert_string_equal(test_run("readlink link; stat -c %%a target; head -n 1 target").out,
                        "target\n660\nmain 2000000\n");

    int ends[2];
    char start[5] = "";
    require(pipe(ends) == 0);
    const char *path = test_format("/dev/fd/%d", ends[1]);
    assert_ok(jts_profile_export(profile, JTS_EXPORT_FOLDED, path, NULL));
    assert_int_equal(read(ends[0], start, 4), 4);
    assert_string_equal(start, "main");
    close(ends[0]);
    assert_fails(jts_profile_export(profile, JTS_EXPORT_FOLDED, path, NULL), JTS_ERR_SYSTEM,
                 "Broken pipe");
    close(ends[1]);
    jts_profile_release(profile);
}

static void bad_arguments_are_errors(void **state)
{
    (void)state;
    jts_export_format format;
    assert_ok(jts_export_format_parse("pprof", &format));
    assert_int_equal(format, JTS_EXPORT_PPROF);
    assert_fails(jts_export_format_parse("svg", &format), JTS_ERR_ARGUMENT, "folded and html");
    assert_fails(jts_profile_export(NULL, format, "-", NULL), JTS_ERR_ARGUMENT, "NULL");
    jts_profile *profile = traced_profile();
    assert_fails(jts_profile_export(profile, JTS_EXPORT_HTML + 1, "-", NULL), JTS_ERR_ARGUMENT,
                 "format");
    jts_profile_release(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_has_one_intact_line_for_each_stack),
        cmocka_unit_test(functions_that_share_a_name_or_lack_one_stay_apart),
        cmocka_unit_test(no_export_holds_a_byte_of_another_origin),
        cmocka_unit_test(empty_deep_and_traced_profiles_export_in_every_format),
        cmocka_unit_test(a_cpuprofile_gives_no_function_a_sleep_or_another_threads_time),
        cmocka_unit_test(the_page_takes_sources_from_the_log_or_a_regular_file),
        cmocka_unit_test(a_failed_write_leaves_the_old_file_and_no_other),
        cmocka_unit_test(links_permissions_and_pipes_are_kept),
        cmocka_unit_test(bad_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
