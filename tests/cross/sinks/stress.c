/* Every sink at once: at scale, from several threads, and with allocations that fail. */
#include "outputs.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char every_sink[] = "perfmap,jitdump,gdb,vtune";
static char code_memory[200000 * 20];

static atomic_long allocations_until_failure;
static _Atomic uint64_t bytes_allocated;

static bool allocation_fails(size_t size)
{
    bytes_allocated += size;
    return allocations_until_failure > 0 && --allocations_until_failure == 0;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
    return allocation_fails(size) ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails(count * size) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return allocation_fails(size) ? NULL : __real_realloc(old, size);
}

static int remove_files(void **state)
{
    unlink(test_perfmap_path(getpid()));
    unlink(test_jitdump_path(getpid()));
    return 0;
}

static jts_addr slot_address(size_t slot)
{
    return (uintptr_t)code_memory + slot * 20;
}

/* Returns the bytes allocated, which count each GDB object that is built. */
static uint64_t add_and_remove(size_t count)
{
    jts_runtime *runtime = test_runtime(every_sink);
    size_t objects;
    bytes_allocated = 0;
    for (size_t slot = 0; slot < count; slot++)
        assert_ok(jts_code_added(
            runtime, &(jts_code){"fun", slot_address(slot), 20, .file = "a.js", .line = 1}));
    test_gdb_entries(&objects);
    assert_in_range(objects, 3, 70 + count / 500);
    for (size_t i = 0; i < count; i++)
        assert_ok(jts_code_removed(runtime, slot_address(i * 7919 % count)));
    const uint64_t bytes = bytes_allocated;
    test_gdb_entries(&objects);
    assert_int_equal(objects, 2);
    assert_ok(jts_runtime_destroy(runtime));
    return bytes;
}

static size_t count_in_file(const char *path, const char *part)
{
    size_t size;
    size_t count = 0;
    const char *bytes = test_read(path, &size);
    for (const char *at = bytes; (at = memchr(at, *part, size - (size_t)(at - bytes))); at++)
        count += strncmp(at, part, strlen(part)) == 0;
    return count;
}

static void work_grows_in_step_with_the_number_of_functions(void **state)
{
    enum { COUNT = 200000, ALL = COUNT + COUNT / 10 };
    void *recorder = dlopen(TEST_RECORDER, RTLD_LAZY | RTLD_NOLOAD);
    require(recorder);
    const unsigned *vtune_events = dlsym(recorder, "recorder_events");
    const unsigned vtune_before = *vtune_events;
    const uint64_t tenth = add_and_remove(COUNT / 10);
    assert_in_range(add_and_remove(COUNT), tenth, 15 * tenth);
    assert_int_equal(*vtune_events - vtune_before, 2 * ALL);
    assert_int_equal(count_in_file(test_perfmap_path(getpid()), " 14 fun\n"), ALL);
    assert_int_equal(count_in_file(test_jitdump_path(getpid()), "a.js"), 2 * ALL);
    dlclose(recorder);
}

enum { THREADS = 4, EACH = 300 };

static jts_runtime *shared[2];

static void *add_a_share(void *number)
{
    const size_t first = (uintptr_t)number * EACH;
    uintptr_t failures = 0;
    for (size_t slot = first; slot < first + EACH; slot++) {
        const jts_code code = test_nested_code(slot_address(slot));
        failures += jts_code_added(shared[slot % 2], &code) != JTS_OK;
    }
    return (void *)failures;
}

static void threads_of_two_runtimes_lose_and_tear_nothing(void **state)
{
    pthread_t threads[THREADS];
    shared[0] = test_runtime(every_sink);
    shared[1] = test_runtime(NULL);
    for (uintptr_t i = 0; i < THREADS; i++)
        require(!pthread_create(&threads[i], NULL, add_a_share, (void *)i));
    assert_ok(jts_runtime_enable(shared[1], every_sink));
    for (size_t i = 0; i < THREADS; i++) {
        void *failures;
        require(!pthread_join(threads[i], &failures) && !failures);
    }
    const char *dump = test_jitdump_text(test_jitdump_path(getpid()), getpid(), 0);
    assert_int_equal(test_count(dump, "a.js:12\nload "), THREADS * EACH);
    assert_int_equal(test_count(test_read(test_perfmap_path(getpid()), NULL), " 14 outer\n"),
                     THREADS * EACH);
    assert_ok(jts_runtime_destroy(shared[0]));
    require(test_gdb_mentions("outer"));
    assert_ok(jts_runtime_destroy(shared[1]));
}

static jts_status record_a_function(jts_runtime *runtime, jts_addr address)
{
    jts_source *source;
    jts_recording *recording;
    jts_status status = jts_source_add(runtime, "a.js", "a\nb\n", 4, JTS_SOURCE_BYTES, &source);
    status = status ? status : jts_recording_start(runtime, source, &recording);
    status = status ? status : jts_recording_enter(recording, 0, &(jts_inlined_call){"g"});
    status = status ? status : jts_recording_leave(recording, 2);
    return status ? status : jts_recording_end(recording, &(jts_code){"f", address, 4});
}

/* True if any call reported the failure. */
static bool use_everything(jts_runtime *runtime)
{
    enum { COUNT = 48 };
    jts_code codes[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        codes[i] = test_nested_code(slot_address(i));
        codes[i].function = i + 1;
    }
    bool failed = jts_runtime_enable(runtime, every_sink) != JTS_OK;
    failed |= jts_function_moved(runtime, 1, 2) != JTS_OK;
    const bool added = jts_code_added_batch(runtime, codes, COUNT) == JTS_OK;
    for (size_t i = 0; i < COUNT; i++)
        require(jts_code_overlaps(runtime, slot_address(i), 1) == added);
    const bool moved = jts_code_moved(runtime, slot_address(0), slot_address(COUNT)) == JTS_OK;
    require(jts_code_overlaps(runtime, slot_address(0), 1) == (added && !moved));
    failed |= record_a_function(runtime, slot_address(COUNT + 1)) != JTS_OK;
    return failed || !added || !moved;
}

static void each_failed_allocation_is_reported_and_leaks_nothing(void **state)
{
    long failing = 1;
    for (bool reached = true; reached; failing++) {
        jts_runtime *runtime = test_runtime(NULL);
        allocations_until_failure = failing;
        const bool failed = use_everything(runtime);
        reached = !allocations_until_failure;
        allocations_until_failure = 0;
        const jts_status at_end = jts_runtime_destroy(runtime);
        assert_int_equal(failed || at_end == JTS_ERR_MEMORY, reached);
        test_jitdump_text(test_jitdump_path(getpid()), getpid(), 0);
        require(!test_gdb_mentions("outer"));
        remove_files(NULL);
        assert_ok(jts_runtime_destroy(test_runtime("jitdump")));
    }
    require(failing > 50);
}

int main(void)
{
    test_use_recorder();
    unsetenv("RECORDING");
    remove_files(NULL);
    assert_ok(jts_runtime_destroy(test_runtime("jitdump,vtune")));
#define CLEANING_UP(test) cmocka_unit_test_teardown(test, remove_files)
    const struct CMUnitTest tests[] = {
        CLEANING_UP(each_failed_allocation_is_reported_and_leaks_nothing),
        CLEANING_UP(work_grows_in_step_with_the_number_of_functions),
        CLEANING_UP(threads_of_two_runtimes_lose_and_tear_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
