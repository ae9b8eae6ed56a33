/* JITSCOPE=count and JITSCOPE=trace on hooked code. Most cases run once for each. */
#include "snippets.h"

#include <jitscope/report.h>

#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static jts_runtime *runtime;
static jts_site_options options;
static char notes[1024];

/* An entry site, and then a body that is copied from `body`. */
static jts_code emit_function(const char *name, jts_addr body, size_t body_size)
{
    uint8_t bytes[JTS_SITE_MAX_BYTES + 64];
    jts_code code = {.name = name};
    assert_ok(jts_machine_alloc_code(test_machine(), sizeof bytes, &code.address));
    assert_ok(jts_emit_entry_site(runtime, &options, bytes, sizeof bytes, code.address,
                                  &code.entry_site));
    memcpy(bytes + code.entry_site.size, jts_pointer(body), body_size);
    code.size = code.entry_site.size + body_size;
    assert_ok(jts_machine_write_code(test_machine(), code.address, bytes, code.size));
    assert_ok(jts_code_added(runtime, &code));
    return code;
}

static jts_code emit_leaf(const char *name)
{
    uint8_t body[16];
    return emit_function(name, jts_address(body), snippet_constant(body, 4));
}

static jts_addr emit_caller(const char *name)
{
    size_t size;
    const jts_addr body = snippet_load(test_machine(), snippet_call_plus_one, &size);
    return emit_function(name, body, size).address;
}

/* Safe in a child or a thread, where an assertion is not. */
static bool call_through(jts_addr caller, jts_addr leaf, unsigned times)
{
    jts_addr result = 5;
    while (times-- && result == 5)
        if (jts_machine_call(test_machine(), caller, (jts_addr[]){0, leaf}, 2, &result) != JTS_OK)
            return false;
    return result == 5;
}

static int start(void **feature)
{
    test_run("rm -f *.trace");
    runtime = test_runtime(*feature);
    options = (jts_site_options){0};
    return 0;
}

static void keep_note(const char *text, void *user)
{
    (void)user;
    strncat(notes, text, sizeof notes - strlen(notes) - 1);
}

static const char *report_of(pid_t process)
{
    notes[0] = '\0';
    assert_ok(jts_report_write(test_path(test_format("jitscope-%d.trace", process)),
                               JTS_REPORT_TEXT, &(jts_report_options){.note = keep_note},
                               test_path("report")));
    return test_read(test_path("report"), NULL);
}

static const char *finish(void)
{
    assert_ok(jts_runtime_destroy(runtime));
    const char *report = report_of(getpid());
    assert_string_equal(notes, "");
    return report;
}

static void calls_are_exact_for_each_caller(void **state)
{
    (void)state;
    const jts_addr leaf = emit_leaf("leaf").address;
    require(call_through(emit_caller("often"), leaf, 3000));
    require(call_through(emit_caller("seldom"), leaf, 7));
    snippet_call(leaf);
    assert_contains(finish(), " 3008  leaf\n"
                              "          3000    often\n"
                              "             7    seldom\n"
                              "             1    (unregistered code)\n");
}

static void a_reused_address_counts_for_its_new_owner(void **state)
{
    (void)state;
    jts_code leaf = emit_leaf("first");
    const jts_addr caller = emit_caller("caller");
    require(call_through(caller, leaf.address, 2));
    leaf.name = "second";
    assert_ok(jts_code_added(runtime, &leaf));
    require(call_through(caller, leaf.address, 3));
    const char *report = finish();
    assert_contains(report, " 2  first\n             2    caller\n");
    assert_contains(report, " 3  second\n             3    caller\n");
}

static void many_functions_outgrow_the_tables_and_chunks(void **state)
{
    (void)state;
    jts_code leaf = emit_leaf("leaf");
    for (unsigned i = 0; i < 1500; i++) {
        leaf.name = test_format("f%u", i);
        assert_ok(jts_code_added(runtime, &leaf));
        for (unsigned call = 0; call <= i % 3; call++)
            snippet_call(leaf.address);
    }
    const char *report = finish();
    assert_contains(report, "(3000 calls");
    assert_contains(report, " 1  f0\n");
    assert_contains(report, " 3  f1499\n");
}

static void count_entry(uintptr_t function, uintptr_t location, void *entries)
{
    (void)function, (void)location;
    ++*(unsigned *)entries;
}

static void the_embedders_own_hook_still_works(void **state)
{
    (void)state;
    unsigned entries = 0;
    assert_ok(jts_set_entry_hook(runtime, count_entry, &entries));
    require(call_through(emit_caller("caller"), emit_leaf("leaf").address, 10));
    assert_int_equal(entries, 20);
    assert_contains(finish(), "(20 calls");
}

static void *call_many_times(void *functions)
{
    const jts_addr *pair = functions;
    return call_through(pair[0], pair[1], 5000) ? functions : NULL;
}

static void threads_that_come_and_go_lose_nothing(void **state)
{
    (void)state;
    if (test_is_simulated()) {
        assert_ok(jts_runtime_destroy(runtime));
        skip_because("a simulator has one thread");
    }
    jts_addr functions[] = {emit_caller("caller"), emit_leaf("leaf").address};
    for (unsigned wave = 0; wave < 5; wave++) {
        pthread_t threads[4];
        for (unsigned i = 0; i < 4; i++)
            require(!pthread_create(&threads[i], NULL, call_many_times, functions));
        for (unsigned i = 0; i < 4; i++) {
            void *result;
            require(!pthread_join(threads[i], &result) && result);
        }
    }
    assert_contains(finish(), "(200000 calls, 20 threads");
}

static void a_killed_child_has_its_own_whole_trace(void **state)
{
    (void)state;
    const jts_addr caller = emit_caller("caller");
    const jts_addr leaf = emit_leaf("leaf").address;
    require(call_through(caller, leaf, 1));
    const pid_t child = fork();
    if (child == 0 && call_through(caller, leaf, 2500))
        raise(SIGKILL);
    if (child == 0)
        _exit(1);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_contains(report_of(child), " 2500  leaf\n");
    assert_contains(notes, "killed");
    assert_contains(finish(), "(2 calls");
}

static void a_full_disk_is_counted_and_the_program_runs_on(void **state)
{
    (void)state;
    const jts_addr caller = emit_caller("caller");
    const jts_addr leaf = emit_leaf("leaf").address;
    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){32768, 32768});
        const bool ran = call_through(caller, leaf, 5000);
        _exit(ran && jts_runtime_destroy(runtime) == JTS_ERR_SYSTEM &&
                      strstr(jts_error_message(), "too large")
                  ? 0
                  : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    const char *report = report_of(child);
    const unsigned long calls = strtoul(strchr(report, '(') + 1, NULL, 10);
    const unsigned long lost = strtoul(strstr(report, "in calls, ") + 10, NULL, 10);
    assert_in_range(calls, 1000, 9000);
    assert_in_range(2 * calls + lost, 20000, 20002); /* up to two calls lost only their exits */
    assert_ok(jts_runtime_destroy(runtime));
}

static void the_programs_floating_point_flags_stay_clear(void **state)
{
    (void)state;
    options.save = JTS_SAVE_ARGUMENTS;
    const jts_addr caller = emit_caller("caller");
    const jts_addr leaf = emit_leaf("leaf").address;
    feclearexcept(FE_ALL_EXCEPT);
    require(call_through(caller, leaf, 1));
    assert_true(test_is_simulated() || !fetestexcept(FE_ALL_EXCEPT));
    assert_contains(finish(), "(2 calls");
}

static void a_file_that_takes_over_the_descriptor_is_left_alone(void **state)
{
    (void)state;
    const jts_addr caller = emit_caller("caller");
    const jts_addr leaf = emit_leaf("leaf").address;
    int fd = 0;
    while (fd < 100 && !strstr(test_run("readlink /proc/%d/fd/%d", getpid(), fd).out, ".trace"))
        fd++;
    const int own = open(test_path("own"), O_RDWR | O_CREAT, 0600);
    assert_int_equal(dup2(own, fd), fd);
    require(call_through(caller, leaf, 10));
    assert_fails(jts_runtime_destroy(runtime), JTS_ERR_SYSTEM, "calls are missing");
    assert_int_equal(lseek(fd, 0, SEEK_END), 0);
    close(fd);
    close(own);
}

#define FOR_BOTH(test)                                                                             \
    cmocka_unit_test_prestate_setup_teardown(test, start, NULL, "count"),                          \
        cmocka_unit_test_prestate_setup_teardown(test, start, NULL, "trace")

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_BOTH(calls_are_exact_for_each_caller),
        FOR_BOTH(a_reused_address_counts_for_its_new_owner),
        FOR_BOTH(many_functions_outgrow_the_tables_and_chunks),
        FOR_BOTH(the_embedders_own_hook_still_works),
        FOR_BOTH(threads_that_come_and_go_lose_nothing),
        FOR_BOTH(a_killed_child_has_its_own_whole_trace),
        FOR_BOTH(the_programs_floating_point_flags_stay_clear),
        FOR_BOTH(a_file_that_takes_over_the_descriptor_is_left_alone),
        cmocka_unit_test_prestate_setup_teardown(a_full_disk_is_counted_and_the_program_runs_on,
                                                 start, NULL, "count,trace"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
