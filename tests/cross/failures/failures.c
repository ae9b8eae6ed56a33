/* Each allocation and system call of a session with everything on fails in turn. */
#include "inject.h"
#include "snippets.h"

#include "base/error.h"

#include <stdio.h>
#include <unistd.h>

enum { CODE_BYTES = 128 };

typedef struct session {
    jts_runtime *runtime;
    jts_profile *profile;
    jts_addr memory;
} session;

static void on_entry(uintptr_t function, uintptr_t location, void *user)
{
    (void)function, (void)location, (void)user;
}

static void on_exit_hook(uintptr_t function, jts_exit_kind kind, void *user)
{
    (void)function, (void)kind, (void)user;
}

static jts_status add_with_positions(jts_runtime *runtime, const jts_code *code)
{
    jts_source *source;
    jts_recording *recording;
    JTS_TRY(jts_source_add(runtime, "a.x", "one\ntwo\n", 8, JTS_SOURCE_BYTES, &source));
    JTS_TRY(jts_recording_start(runtime, source, &recording));
    JTS_TRY(jts_recording_add(recording, 0, 5));
    return jts_recording_end(recording, code);
}

static jts_status compile_and_run(session *run)
{
    uint8_t bytes[CODE_BYTES];
    JTS_TRY(jts_machine_alloc_code(test_machine(), CODE_BYTES, &run->memory));
    jts_code code = {.name = "f", .address = run->memory, .function = 1, .frame = &(jts_frame){0}};
    JTS_TRY(jts_emit_entry_site(run->runtime, &(jts_site_options){.patchable = true}, bytes,
                                sizeof bytes, code.address, &code.entry_site));
    code.size = code.entry_site.size + snippet_constant(bytes + code.entry_site.size, 42);
    JTS_TRY(jts_machine_write_code(test_machine(), code.address, bytes, code.size));
    JTS_TRY(add_with_positions(run->runtime, &code));
    JTS_TRY(jts_site_switch_all(run->runtime, true));
    jts_addr result;
    JTS_TRY(jts_machine_call(test_machine(), code.address, NULL, 0, &result));
    assert_int_equal(result, 42);
    return jts_code_moved(run->runtime, code.address, code.address + CODE_BYTES / 2);
}

static jts_status use_everything(session *run)
{
    const jts_runtime_options options = {.machine = test_machine(),
                                         .features = "prof,trace,perfmap,jitdump,gdb,vtune",
                                         .ignore_environment = true};
    JTS_TRY(jts_runtime_create(&options, &run->runtime));
    JTS_TRY(jts_set_entry_hook(run->runtime, on_entry, NULL));
    JTS_TRY(jts_set_exit_hook(run->runtime, on_exit_hook, NULL));
    JTS_TRY(jts_profiler_start(run->runtime, "title", NULL));
    JTS_TRY(compile_and_run(run));
    return jts_profiler_stop(run->runtime, "title", 7, &run->profile);
}

static void remove_files(void)
{
    static const char *const patterns[] = {"/tmp/perf-%d.map", "jit-%d.dump", "jitscope-%d.log",
                                           "jitscope-%d.trace"};
    for (size_t i = 0; i < JTS_COUNT(patterns); i++) {
        char path[64];
        snprintf(path, sizeof path, patterns[i], getpid());
        unlink(path);
    }
}

static jts_status run_session(unsigned failing_call)
{
    session run = {0};
    jts_error_set("");
    inject_failure(failing_call);
    const jts_status status = use_everything(&run);
    inject_failure(0);
    if (status != JTS_OK && !jts_error_message()[0])
        fail_with("failing %s gave status %d and no message", inject_victim(), status);
    jts_profile_release(run.profile);
    const jts_status finished = jts_runtime_destroy(run.runtime);
    jts_machine_free_code(test_machine(), run.memory, CODE_BYTES);
    remove_files();
    return status != JTS_OK ? status : finished;
}

/* What the process sets up only once is failed here, where it cannot yet be told from a leak. */
static void a_cold_start_recovers_from_each_failure(void **state)
{
    (void)state;
    require(!chdir(test_folder()));
    test_machine();
    unsigned call = 0;
    do
        (void)run_session(++call);
    while (inject_victim());
    assert_ok(run_session(0));
}

/* Less is no fault: what a thread keeps between sessions, a failed one may not have made. */
static bool holds_more(holdings after, holdings before)
{
    return after.allocations > before.allocations || after.mapped_pages > before.mapped_pages ||
           after.timers > before.timers || after.threads > before.threads ||
           after.descriptors > before.descriptors;
}

static void each_failure_comes_back_and_leaks_nothing(void **state)
{
    (void)state;
    const holdings before = inject_holdings();
    unsigned errors = 0;
    unsigned call = 0;
    do {
        errors += run_session(++call) != JTS_OK;
        const holdings after = inject_holdings();
        if (holds_more(after, before))
            fail_with("failing call %u (%s; \"%s\") left %ld allocations, %ld pages, %ld timers, "
                      "%ld threads and %ld descriptors",
                      call, inject_victim() ? inject_victim() : "none", jts_error_message(),
                      after.allocations - before.allocations,
                      after.mapped_pages - before.mapped_pages, after.timers - before.timers,
                      after.threads - before.threads, after.descriptors - before.descriptors);
    } while (inject_victim());
    /* The rest are calls that the library can do without, such as the better of two timers. */
    print_message("%u of %u failures came back as errors\n", errors, call - 1);
    assert_in_range(errors, JTS_MAX(50, call * 3 / 4), call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cold_start_recovers_from_each_failure),
        cmocka_unit_test(each_failure_comes_back_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
