/* Fails each allocation in turn. The asan preset finds what would leak. */
#include "fixture.h"

#include <jitscope/export.h>

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The allocation that takes it to 0 fails. */
static _Thread_local long countdown;

#define FAILING(type, name, parameters, arguments)                                                 \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return --countdown ? __real_##name arguments : NULL;                                       \
    }

FAILING(void *, malloc, (size_t size), (size))
FAILING(void *, calloc, (size_t count, size_t size), (count, size))
FAILING(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
FAILING(char *, strdup, (const char *text), (text))

/* Returns whether the allocation that was to fail was reached. */
static bool disarm(void)
{
    const bool reached = countdown <= 0;
    countdown = 0;
    return reached;
}

static void an_export_is_whole_or_absent(void **state)
{
    (void)state;
    json_set_alloc_funcs(malloc, free);
    jts_profile *profile = mixed_profile();
    /* Without memory for a source file the page rightly goes on without its text. */
    require(unlink(test_path("app.js")) == 0);
    const char *path = test_path("export");
    for (jts_export_format format = 0; format <= JTS_EXPORT_HTML; format++) {
        assert_ok(jts_profile_export(profile, format, path, NULL));
        size_t size;
        const char *expected = test_read(path, &size);
        bool reached = true;
        for (long nth = 1; reached; nth++) {
            unlink(path);
            countdown = nth;
            const jts_status status = jts_profile_export(profile, format, path, NULL);
            reached = disarm();
            if (status == JTS_OK)
                assert_memory_equal(test_read(path, NULL), expected, size);
            else
                require(reached && status == JTS_ERR_MEMORY && access(path, F_OK) != 0);
        }
    }
    jts_profile_release(profile);
}

static void a_view_is_whole_or_absent(void **state)
{
    (void)state;
    const jts_profile_view_options options = {TOKEN_OURS, .merge_tiers = true, .bottom_up = true};
    jts_profile *profile = mixed_profile();
    jts_profile *view = NULL;
    for (long nth = 1; !view; nth++) {
        countdown = nth;
        const jts_status status = jts_profile_view(profile, &options, &view);
        assert_int_equal(status, disarm() ? JTS_ERR_MEMORY : JTS_OK);
    }
    assert_int_equal(path_weight(view, "^fib").total, 425);
    jts_profile_release(view);
    jts_profile_release(profile);
}

static void the_profiler_recovers_from_a_failed_start_or_stop(void **state)
{
    (void)state;
    jts_runtime *runtime = test_runtime(NULL);
    jts_thread *thread;
    assert_ok(jts_thread_attach(runtime, &thread));
    assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = JTS_CLOCK_NONE}));
    const jts_line line = {0, 1};
    const jts_code code = {
        .name = "f", .address = 64, .size = 8, .function = 1, .lines = &line, .line_count = 1};
    assert_ok(jts_code_added(runtime, &code));
    bool reached = true;
    for (long nth = 1; reached; nth++) {
        jts_profile *profile = NULL;
        countdown = nth;
        jts_status status = jts_profiler_start(runtime, "", NULL);
        jts_thread_add_tick(thread);
        if (status == JTS_OK)
            status = jts_profiler_stop(runtime, "", TOKEN_OURS, &profile);
        reached = disarm();
        if (status == JTS_OK)
            assert_int_equal(profile->data.nodes[0].weight.total + profile->data.summary.lost, 1);
        else
            require(reached && status == JTS_ERR_MEMORY && !profile);
        jts_profile_release(profile);
        require(!jts_profiler_is_running(runtime) && !jts_profiler_held(runtime));
    }
    assert_ok(jts_runtime_destroy(runtime));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_export_is_whole_or_absent),
        cmocka_unit_test(a_view_is_whole_or_absent),
        cmocka_unit_test(the_profiler_recovers_from_a_failed_start_or_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
