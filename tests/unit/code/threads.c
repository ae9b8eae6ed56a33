/* Writers churn code between fixed functions, which readers must find at every moment. */
#include "support.h"

#include "code/state.h"

#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { BASE = 0x10000, SLOTS = 4000, SLOT_BYTES = 16, FIXED_EVERY = 50, WRITERS = 2 };

static jts_runtime *runtime;
static atomic_uint misses;
static atomic_uint probes;
static atomic_uint writers_done;

static jts_addr slot_address(size_t slot)
{
    return BASE + slot * SLOT_BYTES;
}

static void add_slot(size_t slot)
{
    const jts_code code = {.name = slot % FIXED_EVERY ? "loose" : "fixed",
                           .address = slot_address(slot),
                           .size = SLOT_BYTES};
    misses += jts_code_added(runtime, &code) != JTS_OK;
}

static int set_up(void **state)
{
    runtime = test_runtime(NULL);
    misses = probes = writers_done = 0;
    for (size_t slot = 0; slot < SLOTS; slot += FIXED_EVERY)
        add_slot(slot);
    return 0;
}

static int tear_down(void **state)
{
    return jts_runtime_destroy(runtime);
}

static void probe(size_t slot)
{
    char name[8];
    jts_code_info info;
    const bool fixed = slot % FIXED_EVERY == 0;
    if (jts_code_lookup(runtime, slot_address(slot) + 3, &info, name, sizeof name))
        misses +=
            info.address != slot_address(slot) || strcmp(name, fixed ? "fixed" : "loose") != 0;
    else
        misses += fixed;
}

#if defined __x86_64__ || defined __i386__
__attribute__((force_align_arg_pointer)) /* qemu enters a handler with a misaligned stack */
#endif
static void
probe_all(int signal)
{
    for (size_t slot = 0; slot < SLOTS; slot += FIXED_EVERY / 2)
        probe(slot);
    probes++;
}

/* Fills and empties the slots in turn, so that leaves split and vanish. */
static void churn(uint64_t *seed, size_t steps)
{
    for (size_t step = 0; step < steps; step++) {
        const size_t slot = test_random(seed) % (SLOTS - 1);
        if (slot % FIXED_EVERY == 0)
            continue;
        if (step < steps / 3)
            add_slot(slot);
        else if (step % 4 || (slot + 1) % FIXED_EVERY == 0)
            (void)jts_code_removed(runtime, slot_address(slot));
        else
            (void)jts_code_moved(runtime, slot_address(slot), slot_address(slot + 1));
    }
}

static void *write_for_a_while(void *number)
{
    uint64_t seed = 1 + (uintptr_t)number;
    for (int round = 0; round < 2; round++)
        churn(&seed, 20000);
    writers_done++;
    return NULL;
}

static void with_writers(void (*meanwhile)(int))
{
    pthread_t threads[WRITERS];
    for (uintptr_t i = 0; i < WRITERS; i++)
        require(!pthread_create(&threads[i], NULL, write_for_a_while, (void *)i));
    do
        meanwhile(0);
    while (writers_done < WRITERS);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(misses, 0);
}

static void readers_on_other_threads_miss_nothing(void **state)
{
    with_writers(probe_all);
}

static void a_handler_that_interrupts_the_writer_misses_nothing(void **state)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    require(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = probe_all}, NULL));
    require(!timer_create(CLOCK_MONOTONIC, &event, &timer));
    /* One shot at a time, so that a slow handler cannot starve the writer. */
    uint64_t seed = 5;
    while (probes < 300) {
        const long delay_ns = 20000 + (long)(test_random(&seed) % 100000);
        require(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay_ns}, NULL));
        churn(&seed, 1500);
    }
    timer_delete(timer);
    signal(SIGUSR1, SIG_IGN);
    assert_int_equal(misses, 0);
}

static void track_slots(const jts_code_event *event, void *user)
{
    uint64_t *ids = user;
    uint64_t *here = &ids[(event->code->address - BASE) / SLOT_BYTES];
    if (event->type == JTS_EVENT_MOVED) {
        misses += ids[(event->from - BASE) / SLOT_BYTES] != event->id;
        ids[(event->from - BASE) / SLOT_BYTES] = 0;
    }
    misses += *here != (event->type == JTS_EVENT_REMOVED ? event->id : 0);
    *here = event->type == JTS_EVENT_REMOVED ? 0 : event->id;
}

static uint64_t tracked[SLOTS];

static void join_afresh(int unused)
{
    (void)jts_listener_remove(runtime, track_slots, tracked);
    memset(tracked, 0, sizeof tracked);
    assert_ok(jts_listener_add(runtime, track_slots, tracked, true));
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void a_listener_that_joins_under_churn_hears_each_event_once(void **state)
{
    with_writers(join_afresh);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        jts_code_info info = {0};
        jts_code_lookup(runtime, slot_address(slot), &info, NULL, 0);
        assert_int_equal(tracked[slot], info.id);
    }
}

static void what_a_reader_holds_outlives_its_removal(void **state)
{
    uint64_t seed = 9;
    jts_code_view view;
    jts_code code;
    const unsigned ticket = jts_registry_enter(runtime->registry);
    const uint64_t version = jts_registry_version(runtime->registry);
    require(jts_registry_find(runtime->registry, BASE, &view));
    assert_ok(jts_code_removed(runtime, BASE));
    require(jts_registry_version(runtime->registry) != version);
    churn(&seed, 10000);
    jts_registry_describe(&view, &code);
    assert_string_equal(code.name, "fixed");
    jts_registry_leave(runtime->registry, ticket);
}

static size_t memory_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    require(!runtime->registry->pool.huge_chunks && !runtime->registry->ranges.nodes.huge_chunks);
    return heap.uordblks + heap.hblkhd;
}

static void memory_stays_flat_as_code_drifts_through_the_address_space(void **state)
{
    if (!memory_in_use())
        skip_because("the sanitizer's allocator gives no totals");
    size_t settled = 0;
    for (size_t slot = SLOTS; slot < 300000; slot++) {
        add_slot(slot);
        if (slot >= 2 * SLOTS)
            assert_ok(jts_code_removed(runtime, slot_address(slot - SLOTS)));
        if (slot == 10 * SLOTS)
            settled = memory_in_use();
    }
    assert_in_range(memory_in_use(), 1, settled + 100000);
}

int main(void)
{
#define WITH_RUNTIME(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_RUNTIME(a_handler_that_interrupts_the_writer_misses_nothing),
        WITH_RUNTIME(readers_on_other_threads_miss_nothing),
        WITH_RUNTIME(a_listener_that_joins_under_churn_hears_each_event_once),
        WITH_RUNTIME(what_a_reader_holds_outlives_its_removal),
        WITH_RUNTIME(memory_stays_flat_as_code_drifts_through_the_address_space)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
