/* Options and the environment. */
#include "support.h"

#include "base/util.h"

#include <stdlib.h>
#include <unistd.h>

static int clear_environment(void **state)
{
    (void)state;
    unsetenv("JITSCOPE");
    unsetenv("JITSCOPE_INTERVAL_US");
    setenv("JITSCOPE_DIR", test_folder(), 1);
    return test_run("rm -f jitscope-*").status;
}

static void assert_files(const char *extensions)
{
    assert_string_equal(test_run("ls | sed -n 's/^jitscope-[0-9]*[.]//p' | xargs").out, extensions);
}

static void create_and_destroy(const jts_runtime_options *options)
{
    jts_runtime *runtime;
    assert_ok(jts_runtime_create(options, &runtime));
    assert_ok(jts_runtime_destroy(runtime));
}

static void an_unknown_word_lists_the_known_ones_and_starts_nothing(void **state)
{
    (void)state;
    setenv("JITSCOPE", "prof,profile", 1);
    jts_runtime *runtime;
    assert_fails(jts_runtime_create(NULL, &runtime), JTS_ERR_ARGUMENT, "'profile'");
    assert_null(runtime);
    const char *const known[] = {"prof", "count", "trace", "perfmap", "jitdump", "gdb", "vtune"};
    for (size_t i = 0; i < JTS_COUNT(known); i++)
        assert_contains(strstr(jts_error_message(), "known ones"), known[i]);
    assert_files("\n");
}

static void options_and_the_environment_add_up(void **state)
{
    (void)state;
    setenv("JITSCOPE", " prof, ,prof\r", 1);
    create_and_destroy(&(jts_runtime_options){.features = "count"});
    assert_files("log trace\n");
}

static void the_environment_can_be_ignored(void **state)
{
    (void)state;
    setenv("JITSCOPE", "prof,nonsense", 1);
    create_and_destroy(&(jts_runtime_options){.ignore_environment = true});
    assert_files("\n");
}

static void a_bad_interval_or_folder_is_named(void **state)
{
    (void)state;
    jts_runtime *runtime;
    const char *const bad[] = {"0", "-1", "1ms", "fast", "99999999999"};
    for (size_t i = 0; i < JTS_COUNT(bad); i++) {
        setenv("JITSCOPE_INTERVAL_US", bad[i], 1);
        assert_fails(jts_runtime_create(NULL, &runtime), JTS_ERR_ARGUMENT, "JITSCOPE_INTERVAL_US");
    }
    const jts_runtime_options options = {
        .features = "prof", .directory = "/no/such", .interval_us = 500};
    assert_fails(jts_runtime_create(&options, &runtime), JTS_ERR_SYSTEM, "/no/such/jitscope-");
}

static void files_stay_in_the_first_working_directory(void **state)
{
    (void)state;
    unsetenv("JITSCOPE_DIR");
    require(!chdir(test_folder()));
    jts_runtime *runtime;
    assert_ok(jts_runtime_create(NULL, &runtime));
    require(!chdir("/"));
    assert_ok(jts_runtime_enable(runtime, "trace"));
    assert_ok(jts_runtime_destroy(runtime));
    assert_files("trace\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_unknown_word_lists_the_known_ones_and_starts_nothing,
                               clear_environment),
        cmocka_unit_test_setup(options_and_the_environment_add_up, clear_environment),
        cmocka_unit_test_setup(the_environment_can_be_ignored, clear_environment),
        cmocka_unit_test_setup(a_bad_interval_or_folder_is_named, clear_environment),
        cmocka_unit_test_setup(files_stay_in_the_first_working_directory, clear_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
