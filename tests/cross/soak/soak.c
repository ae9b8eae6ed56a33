/* Everything at once: threads compile, move, run and free code, and come and go, while hooks and
 * profiles toggle, the process forks and the sampler runs at 10 kHz. SOAK_SECONDS makes it long. */
#include "snippets.h"

#include "os/system.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 8, ROUNDS = 12, CODE_BYTES = 128, WARM_WAVES = 4, FLAT_BYTES = 4 << 20 };

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static const bool sanitized = true;
#else
static const bool sanitized = false;
#endif

typedef struct body {
    jts_addr bytes;
    size_t size;
    jts_frame frame;
} body;

static jts_runtime *runtime;
static body spin, caller;
static atomic_uint busy_workers;
static atomic_ulong entries, exits;

/* Workers cannot use cmocka's assertions. */
static void must(jts_status status)
{
    if (status != JTS_OK) {
        fprintf(stderr, "%s\n", jts_error_message());
        abort();
    }
}

static jts_code compile(const body *from, uint64_t random)
{
    uint8_t bytes[CODE_BYTES];
    char name[32];
    snprintf(name, sizeof name, "f%u", (unsigned)(random >> 32));
    const jts_site_options options = {.save = random & 1 ? JTS_SAVE_ALL : JTS_SAVE_ARGUMENTS,
                                      .patchable = random & 2};
    jts_code code = {.name = name,
                     .file = "soak",
                     .frame = &from->frame,
                     .lines = &(jts_line){0, 1},
                     .line_count = 1};
    must(jts_machine_alloc_code(test_machine(), CODE_BYTES, &code.address));
    must(jts_emit_entry_site(runtime, &options, bytes, sizeof bytes, code.address,
                             &code.entry_site));
    memcpy(bytes + code.entry_site.size, jts_pointer(from->bytes), from->size);
    code.size = code.entry_site.size + from->size;
    must(jts_machine_write_code(test_machine(), code.address, bytes, code.size));
    must(jts_code_added(runtime, &code));
    return (jts_code){.address = code.address, .size = code.size, .entry_site = code.entry_site};
}

static void move(jts_code *code)
{
    uint8_t bytes[CODE_BYTES];
    const jts_addr from = code->address;
    memcpy(bytes, jts_pointer(from), code->size);
    must(jts_machine_alloc_code(test_machine(), CODE_BYTES, &code->address));
    must(jts_site_relocate(runtime, code->entry_site, bytes, code->address));
    must(jts_machine_write_code(test_machine(), code->address, bytes, code->size));
    must(jts_code_moved(runtime, from, code->address));
    jts_machine_free_code(test_machine(), from, CODE_BYTES);
}

static void discard(const jts_code *code)
{
    must(jts_code_removed(runtime, code->address));
    jts_machine_free_code(test_machine(), code->address, CODE_BYTES);
}

static uint64_t one_round(uint64_t *seed)
{
    jts_code functions[] = {compile(&spin, test_random(seed)), compile(&caller, test_random(seed))};
    uint64_t sum = 0;
    for (unsigned call = 0; call < 20; call++) {
        jts_addr result;
        const jts_addr args[] = {1 + test_random(seed) % 20000, functions[0].address};
        must(jts_machine_call(test_machine(), functions[1].address, args, 2, &result));
        sum = sum * 31 + result;
        if (call % 8 == 7)
            move(&functions[call / 8]);
    }
    discard(&functions[0]);
    discard(&functions[1]);
    return sum;
}

static void on_entry(uintptr_t function, uintptr_t location, void *user)
{
    (void)location, (void)user;
    entries += jts_code_lookup(runtime, function, NULL, NULL, 0);
}

static void on_exit_hook(uintptr_t function, jts_exit_kind kind, void *user)
{
    (void)function, (void)kind, (void)user;
    exits++;
}

static void remove_perf_map(pid_t process)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", process);
    unlink(path);
}

static void fork_and_work(void)
{
    const pid_t child = fork();
    if (child == 0) {
        uint64_t seed = 1;
        uint64_t again = 1;
        const uint64_t first = one_round(&seed);
        _exit(first != one_round(&again));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    remove_perf_map(child);
    assert_int_equal(status, 0);
}

static uint64_t ticks;

static void toggle(void)
{
    static unsigned turn;
    const bool on = ++turn % 2;
    assert_ok(jts_set_entry_hook(runtime, on ? on_entry : NULL, NULL));
    assert_ok(jts_set_exit_hook(runtime, turn % 4 == 1 ? on_exit_hook : NULL, NULL));
    assert_ok(jts_site_switch_all(runtime, turn % 3 != 0));
    if (on) {
        assert_ok(jts_profiler_start(runtime, "soak", NULL));
    } else {
        jts_profile *profile;
        assert_ok(jts_profiler_stop(runtime, "soak", JTS_TOKEN_NONE, &profile));
        ticks += jts_profile_get_data(profile)->nodes[0].weight.total;
        jts_profile_release(profile);
        jts_profiler_delete_all(runtime);
    }
}

static void *work(void *seed_and_sum)
{
    uint64_t *value = seed_and_sum;
    uint64_t seed = *value;
    must(jts_thread_attach(runtime, NULL));
    for (unsigned round = 0; round < ROUNDS; round++)
        *value += one_round(&seed);
    busy_workers--;
    return NULL;
}

/* A simulator has one thread, so its workers take turns with the toggling. */
static uint64_t run_wave(unsigned wave, bool disturbed)
{
    pthread_t threads[WORKERS] = {0};
    uint64_t values[WORKERS];
    const unsigned count = test_is_simulated() ? 2 : WORKERS;
    busy_workers = count;
    for (unsigned i = 0; i < count; i++) {
        values[i] = wave % WARM_WAVES * WORKERS + i;
        if (test_is_simulated())
            work(&values[i]);
        else
            require(!pthread_create(&threads[i], NULL, work, &values[i]));
        if (disturbed)
            toggle();
    }
    /* A sanitizer's allocator may be locked at a fork, unless no other thread is using it. */
    if (disturbed && !sanitized)
        fork_and_work();
    while (disturbed && busy_workers) {
        toggle();
        usleep(2000);
    }
    uint64_t sum = 0;
    for (unsigned i = 0; i < count; i++) {
        require(test_is_simulated() || !pthread_join(threads[i], NULL));
        sum = sum * 31 + values[i];
    }
    if (disturbed && sanitized)
        fork_and_work();
    return sum;
}

/* An emulator's pages grow with the code that it translates, so there only the heap counts. */
static size_t memory_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    size_t kilobytes = 0;
    char line[128];
    FILE *status =
        test_is_under_qemu() || test_is_simulated() ? NULL : fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "RssAnon: %zu", &kilobytes);
    if (status)
        fclose(status);
    return JTS_MAX(heap.uordblks + heap.hblkhd, kilobytes * 1024);
}

static size_t warm_bytes, final_bytes;

static void results_equal_an_unprofiled_runs(void **state)
{
    (void)state;
    spin.bytes = snippet_load(test_machine(), snippet_spin, &spin.size);
    caller.bytes = snippet_load(test_machine(), snippet_call_plus_one, &caller.size);
    caller.frame = snippet_call_plus_one_frame();
    uint64_t expected[WARM_WAVES];
    runtime = test_runtime(NULL);
    for (unsigned wave = 0; wave < WARM_WAVES; wave++)
        expected[wave] = run_wave(wave, false);
    assert_ok(jts_runtime_destroy(runtime));

    runtime = test_runtime("prof,trace,perfmap,jitdump,gdb,vtune");
    assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){.interval = 100}));
    const char *seconds = getenv("SOAK_SECONDS");
    const uint64_t start = jts_os_now_ns();
    const uint64_t span = (uint64_t)(seconds ? atoi(seconds) : 2) * 1000000000;
    unsigned wave = 0;
    for (; wave < 2 * WARM_WAVES || jts_os_now_ns() - start < span; wave++) {
        assert_int_equal(run_wave(wave, true), expected[wave % WARM_WAVES]);
        if (wave < WARM_WAVES || jts_os_now_ns() - start < span / 3)
            warm_bytes = JTS_MAX(warm_bytes, memory_in_use());
    }
    final_bytes = memory_in_use();
    assert_ok(jts_runtime_destroy(runtime));
    remove_perf_map(getpid());
    print_message("%u waves, %lu entries, %lu exits, %llu ticks; memory %zu KiB, then %zu KiB\n",
                  wave, (unsigned long)entries, (unsigned long)exits, (unsigned long long)ticks,
                  warm_bytes >> 10, final_bytes >> 10);
    require(entries && exits && ticks);
}

static void memory_stayed_flat(void **state)
{
    (void)state;
    if (sanitized)
        skip_because("a sanitizer holds on to freed memory");
    assert_in_range(final_bytes, 1, warm_bytes + FLAT_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_equal_an_unprofiled_runs),
        cmocka_unit_test(memory_stayed_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
