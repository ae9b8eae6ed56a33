/* Sampling a simulator's guest. */
#include "functions.h"
#include "recording.h"
#include "snippets.h"

#include <time.h>

static test_function caller;
static jts_code spin = {.name = "spin"};

static void add_spin(jts_runtime *runtime)
{
    spin.frame = jts_frame_standard(jts_machine_isa(test_machine()), JTS_PROLOGUE_LEAF);
    if (!spin.address)
        spin.address = snippet_load(test_machine(), snippet_spin, &spin.size);
    assert_ok(jts_code_added(runtime, &spin));
    test_function_add(&caller, runtime, (jts_frame){.prologue = JTS_PROLOGUE_FRAME_POINTER},
                      spin.address);
}

static size_t count_in_spin(const recording *record)
{
    size_t count = 0;
    for (size_t i = 0; i < record->ticks.count; i++) {
        const jts_tick *tick = &record->ticks.items[i];
        if (tick->frames[0] - spin.address < spin.size) {
            require(tick->depth == 2 && tick->frames[1] + 1 == caller.return_site);
            count++;
        }
    }
    return count;
}

static void the_timer_samples_the_guest_without_changing_its_results(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 200);
    add_spin(record.runtime);
    const uint64_t end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 100000;
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < end)
        assert_int_equal(test_call(caller.entry, 300000), 900000);
    recording_stop(&record);
    assert_true(count_in_spin(&record) > JTS_MAX(record.ticks.count / 2, 10));
    recording_free(&record);
}

static jts_thread *burning_thread;

static uintptr_t burn(uintptr_t us)
{
    jts_thread_set_state(burning_thread, JTS_STATE_GC);
    burn_cpu_us(us);
    jts_thread_set_state(burning_thread, JTS_STATE_GENERATED);
    return us;
}

static void time_in_a_host_call_has_its_state_and_its_guest_caller(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 500);
    test_function_add(&caller, record.runtime, (jts_frame){.prologue = JTS_PROLOGUE_FRAME_POINTER},
                      test_bind(burn));
    burning_thread = record.thread;
    test_call(caller.entry, 60000);
    recording_stop(&record);
    size_t count = 0;
    for (size_t i = 0; i < record.ticks.count; i++) {
        const jts_tick *tick = &record.ticks.items[i];
        count += tick->state == JTS_STATE_GC && tick->frames[0] == (uintptr_t)burn &&
                 tick->depth == 2 && tick->frames[1] + 1 == caller.return_site;
    }
    assert_true(count > JTS_MAX(record.ticks.count / 2, 5));
    recording_free(&record);
}

/* There are more ticks than a ring holds. */
static void sampling_by_instruction_count_repeats_exactly(void **state)
{
    (void)state;
    enum { TURNS = 200000, INTERVAL = 5 };
    recording runs[2];
    for (int i = 0; i < 2; i++) {
        recording_start(&runs[i], JTS_CLOCK_INSTRUCTIONS, INTERVAL);
        add_spin(runs[i].runtime);
        assert_int_equal(test_call(caller.entry, TURNS), 3 * TURNS);
        recording_stop(&runs[i]);
        assert_int_equal(runs[i].totals.lost_ticks, 0);
        assert_in_range(count_in_spin(&runs[i]), 3 * TURNS / INTERVAL - 1,
                        3 * TURNS / INTERVAL + 2);
    }
    assert_int_equal(runs[0].ticks.count, runs[1].ticks.count);
    for (size_t i = 0; i < runs[0].ticks.count; i++) {
        const jts_addr pc = runs[0].ticks.items[i].frames[0];
        require(pc - spin.address >= spin.size || pc == runs[1].ticks.items[i].frames[0]);
    }
    recording_free(&runs[0]);
    recording_free(&runs[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_timer_samples_the_guest_without_changing_its_results),
        cmocka_unit_test(time_in_a_host_call_has_its_state_and_its_guest_caller),
        cmocka_unit_test(sampling_by_instruction_count_repeats_exactly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
