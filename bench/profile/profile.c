#include "profile/profile.h"
#include "base/writer.h"
#include "bench.h"

#include <jitscope/export.h>
#include <jitscope/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum { FUNCTIONS = 1000, CODE_SIZE = 256, DEPTH = 20, TICKS_PER_STACK = 10, CYCLES = 200 };

static void check_memory(const void *pointer)
{
    bench_check(pointer ? JTS_OK : JTS_ERR_MEMORY);
}

static jts_code function_code(size_t index)
{
    static const jts_line lines[] = {{0, 1}, {64, 2}, {128, 3}, {192, 4}};
    static char name[32];
    (void)snprintf(name, sizeof name, "function%zu", index);
    return (jts_code){.name = name,
                      .file = "bench.js",
                      .address = 0x10000 + index * CODE_SIZE,
                      .size = CODE_SIZE,
                      .tier = JTS_TIER_OPTIMIZED,
                      .lines = lines,
                      .line_count = 4};
}

static void time_start_and_stop(jts_runtime *runtime, const char *start_row, const char *stop_row)
{
    double start_ns = INFINITY;
    double stop_ns = INFINITY;
    for (int i = 0; i < CYCLES; i++) {
        const double before = bench_now_ns();
        bench_check(jts_profiler_start(runtime, "timed", NULL));
        const double between = bench_now_ns();
        bench_check(jts_profiler_stop(runtime, "timed", JTS_TOKEN_NONE, NULL));
        stop_ns = fmin(stop_ns, bench_now_ns() - between);
        start_ns = fmin(start_ns, between - before);
        jts_profiler_delete_all(runtime);
    }
    bench_row(start_row, "us", start_ns / 1e3, NAN, NULL, NAN);
    bench_row(stop_row, "us", stop_ns / 1e3, NAN, NULL, NAN);
}

static void time_latency(void)
{
    jts_runtime *runtime;
    bench_check(jts_runtime_create(&(jts_runtime_options){.ignore_environment = true}, &runtime));
    for (size_t i = 0; i < FUNCTIONS; i++) {
        const jts_code code = function_code(i);
        bench_check(jts_code_added(runtime, &code));
    }
    time_start_and_stop(runtime, "profile-start", "profile-stop");
    bench_check(jts_profiler_start(runtime, "outer", NULL));
    time_start_and_stop(runtime, "profile-start-overlapping", "profile-stop-overlapping");
    bench_check(jts_runtime_destroy(runtime));
}

/* The stacks grow in number with the ticks, which is the hard case. Each differs from the one
 * before it in its innermost frames. */
static jts_profile *make_profile(size_t ticks)
{
    jts_code_map map = {0};
    jts_code_entry *entries[FUNCTIONS];
    for (size_t i = 0; i < FUNCTIONS; i++) {
        const jts_code code = function_code(i);
        check_memory(entries[i] = jts_code_map_add(&map, &code));
    }
    jts_profile *profile;
    bench_check(jts_profile_create("bench", JTS_UNIT_TICKS, &profile));
    profile->keep_samples = true;
    profile->data.summary.interval_ns = 1000000;
    jts_resolved_frame frames[DEPTH];
    for (size_t tick = 0; tick < ticks; tick++) {
        const size_t stack = tick / TICKS_PER_STACK;
        const size_t changed = stack ? 1 + (size_t)__builtin_ctzl(stack) : DEPTH;
        for (size_t i = 0; i < changed && i < DEPTH; i++) {
            jts_code_entry *entry = entries[jts_hash_int(stack * DEPTH + i) % FUNCTIONS];
            frames[i] = (jts_resolved_frame){entry, entry->start + jts_hash_int(tick) % CODE_SIZE};
        }
        const jts_resolved_tick resolved = {
            .time_ns = tick * 1000000, .thread = 1, .frames = frames, .depth = DEPTH};
        jts_profile_add_tick(profile, &resolved);
    }
    jts_code_map_free(&map);
    bench_check(jts_profile_finish(profile));
    return profile;
}

typedef struct export_case {
    const jts_profile *profile;
    jts_export_format format;
    const char *path;
    jts_writer content; /* of the export, uncompressed */
} export_case;

static void run_export(void *user, size_t count)
{
    const export_case *test = user;
    while (count--) {
        (void)remove(test->path);
        bench_check(jts_profile_export(test->profile, test->format, test->path, NULL));
    }
}

static void run_plain_write(void *user, size_t count)
{
    const export_case *test = user;
    while (count--) {
        (void)remove(test->path);
        gzFile file = gzopen(test->path, test->format == JTS_EXPORT_PPROF ? "wb1" : "wbT");
        if (!file || !gzfwrite(test->content.bytes, test->content.size, 1, file) ||
            gzclose(file) != Z_OK)
            bench_check(JTS_ERR_SYSTEM);
    }
}

static void read_content(export_case *test)
{
    gzFile file = gzopen(test->path, "rb");
    char bytes[1 << 16];
    for (int size; (size = gzread(file, bytes, sizeof bytes)) > 0;)
        jts_put(&test->content, bytes, (size_t)size);
    bench_check(gzclose(file) == Z_OK ? jts_writer_finish(&test->content) : JTS_ERR_SYSTEM);
}

static void time_exports(size_t ticks, const char *size_name, const char *path)
{
    static const char *const formats[] = {"cpuprofile", "pprof", "folded", "html"};
    jts_profile *profile = make_profile(ticks);
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        export_case test = {.profile = profile, .path = path};
        bench_check(jts_export_format_parse(formats[i], &test.format));
        run_export(&test, 1);
        read_content(&test);
        bench_case cases[] = {{.run = run_export, .user = &test},
                              {.run = run_plain_write, .user = &test}};
        bench_race(cases, 2, 1, 5);
        char name[64];
        (void)snprintf(name, sizeof name, "export-%s-%s", formats[i], size_name);
        bench_row(name, "ms", cases[0].ns / 1e6, NAN, NULL, cases[1].ns / 1e6);
        jts_writer_free(&test.content);
    }
    jts_profile_release(profile);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        (void)fputs("usage: bench-profile SCRATCH_FILE\n", stderr);
        return EXIT_FAILURE;
    }
    time_latency();
    time_exports(10000, "10k", argv[1]);
    time_exports(1000000, "1m", argv[1]);
    return EXIT_SUCCESS;
}
