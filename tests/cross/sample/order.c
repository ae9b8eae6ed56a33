/* Ticks and code events arrive in their true order, and what is lost is counted. */
#include "functions.h"
#include "recording.h"

#include "base/map.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

enum { THREADS = 8, ROUNDS = 150 };

/* Each tick names, as its external callback, the identity of the code that took it. The subscriber
 * knows who owns an address only from the events before the tick. */
typedef struct audit {
    jts_map owners; /* by the return address inside the code */
    jts_addr return_offset;
    size_t right;
    size_t wrong;
    uint64_t lost;
} audit;

static void audit_code(const jts_code_event *event, uint64_t time_ns, void *user)
{
    (void)time_ns;
    audit *books = user;
    if (event->type == JTS_EVENT_MOVED)
        jts_map_remove(&books->owners, event->from + books->return_offset);
    const jts_addr key = event->code->address + books->return_offset;
    if (event->type == JTS_EVENT_REMOVED)
        jts_map_remove(&books->owners, key);
    else if (!jts_map_put(&books->owners, key, event->code->function))
        abort();
}

static void audit_tick(const jts_tick *tick, void *user)
{
    audit *books = user;
    if (!tick->callback)
        return;
    const bool right =
        tick->depth > 1 && jts_map_get(&books->owners, tick->frames[1] + 1) == tick->callback;
    books->right += right;
    books->wrong += !right;
}

static void audit_library(const jts_library *library, void *user)
{
    (void)library, (void)user;
}

static void audit_totals(const jts_stream_totals *totals, void *user)
{
    ((audit *)user)->lost = totals->lost_ticks + totals->lost_events;
}

static const jts_subscriber auditor = {
    .code = audit_code, .library = audit_library, .tick = audit_tick, .drained = audit_totals};

static _Thread_local jts_thread *this_thread;

static uintptr_t tick_as(uintptr_t identity)
{
    jts_thread_set_callback(this_thread, identity);
    jts_thread_add_tick(this_thread);
    raise(SIGURG);
    jts_thread_set_callback(this_thread, 0);
    return 0;
}

typedef struct compiler {
    pthread_t thread;
    jts_runtime *runtime;
    test_function places[2]; /* the same bytes at two addresses */
    jts_addr identity;
} compiler;

static void add_and_run(compiler *self, int place)
{
    jts_code code = self->places[place].code;
    code.function = self->identity += 2;
    assert_ok(jts_code_added(self->runtime, &code));
    test_call(self->places[place].entry, self->identity);
}

enum { TICKS_PER_ROUND = 2 * 4 };

static void *compile_and_run(void *argument)
{
    compiler *self = argument;
    assert_ok(jts_thread_attach(self->runtime, &this_thread));
    jts_thread_set_state(this_thread, JTS_STATE_EXTERNAL);
    const jts_addr first = self->places[0].code.address;
    for (int i = 0; i < ROUNDS; i++) {
        add_and_run(self, 0);
        assert_ok(jts_code_removed(self->runtime, first));
        add_and_run(self, 0);
        assert_ok(jts_code_moved(self->runtime, first, self->places[1].code.address));
        test_call(self->places[1].entry, self->identity);
        add_and_run(self, 1); /* evicts it */
    }
    return NULL;
}

static void a_tick_goes_to_the_owner_of_its_address_at_that_moment(void **state)
{
    (void)state;
    static compiler compilers[THREADS];
    jts_runtime *runtime = test_runtime(NULL);
    for (unsigned i = 0; i < THREADS; i++) {
        compilers[i] = (compiler){.runtime = runtime, .identity = (i + 1) << 20};
        for (int place = 0; place < 2; place++) {
            test_function_build(&compilers[i].places[place], jts_machine_isa(test_machine()),
                                (jts_frame){.prologue = JTS_PROLOGUE_FRAME_POINTER}, false,
                                test_bind(tick_as));
            test_function_load(&compilers[i].places[place]);
        }
    }
    const test_function *any = &compilers[0].places[0];
    audit books = {.return_offset = any->return_site - any->code.address};
    assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = JTS_CLOCK_NONE}));
    assert_ok(jts_stream_subscribe(runtime, &auditor, &books));
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&compilers[i].thread, NULL, compile_and_run, &compilers[i]),
                         0);
    for (int i = 0; i < 300; i++)
        jts_stream_drain(runtime, NULL, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(compilers[i].thread, NULL);
    jts_stream_unsubscribe(runtime, &auditor, &books);
    assert_int_equal(books.wrong, 0);
    assert_int_equal(books.lost, 0);
    assert_int_equal(books.right, THREADS * ROUNDS * TICKS_PER_ROUND);
    jts_map_free(&books.owners);
    assert_ok(jts_runtime_destroy(runtime));
}

enum { FLOOD_TICKS = 3000 };

static size_t deep_frames(jts_interpreter_frame *frames, size_t limit, void *user)
{
    (void)user;
    for (size_t i = 0; i < limit; i++)
        frames[i] = (jts_interpreter_frame){.pc = i + 1};
    return limit;
}

static void flood(void *thread)
{
    for (int i = 0; i < FLOOD_TICKS; i++)
        jts_thread_add_tick(thread);
}

static void a_full_ring_counts_its_losses_exactly(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_NONE, 0);
    jts_thread_set_interpreter(record.thread, deep_frames, NULL);
    for (int i = 0; i < 2; i++) /* the second time, it wraps */
        jts_stream_drain(record.runtime, flood, record.thread);
    recording_stop(&record);
    assert_in_range(record.totals.lost_ticks, 1, FLOOD_TICKS);
    assert_int_equal(record.ticks.count + record.totals.lost_ticks, 2 * FLOOD_TICKS);
    for (size_t i = 0; i < record.ticks.count; i++) {
        const jts_tick *tick = &record.ticks.items[i];
        require(tick->depth == JTS_SAMPLE_MAX_FRAMES && tick->stop == JTS_WALK_TOO_DEEP);
        require(tick->frames[0] == 1 && tick->frames[tick->depth - 1] == tick->depth);
    }
    recording_free(&record);
}

static void a_subscriber_gets_the_ticks_of_its_own_span(void **state)
{
    (void)state;
    recording first;
    recording_start(&first, JTS_CLOCK_NONE, 0);
    recording second = {.runtime = first.runtime};
    jts_thread_add_tick(first.thread);
    recording_resume(&second);
    jts_thread_add_tick(first.thread);
    recording_stop(&first);
    jts_thread_add_tick(first.thread);
    jts_thread_add_tick(first.thread);
    recording_stop(&second);
    jts_thread_add_tick(first.thread);
    assert_int_equal(first.ticks.count, 2);
    assert_int_equal(second.ticks.count, 3);
    recording_free(&first);
    second.runtime = test_runtime(NULL);
    recording_free(&second);
}

static void *attach_burn_and_leave(void *runtime)
{
    for (int i = 0; i < 20; i++) {
        assert_ok(jts_thread_attach(runtime, &this_thread));
        burn_cpu_us(500);
        jts_thread_add_tick(this_thread);
        if (i % 2 == 0)
            jts_thread_detach(runtime);
    }
    return NULL;
}

static void threads_come_and_go_while_sampling_stops_and_starts(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 100);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, attach_burn_and_leave, record.runtime),
                         0);
    for (unsigned i = 0; i < 20; i++) {
        recording_stop(&record);
        recording_resume(&record);
        assert_ok(jts_sampler_configure(record.runtime, &(jts_sampler_options){i % 2, 300}));
        jts_thread_add_tick(record.thread);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    recording_stop(&record);
    assert_true(record.ticks.count >= 20);
    recording_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tick_goes_to_the_owner_of_its_address_at_that_moment),
        cmocka_unit_test(a_full_ring_counts_its_losses_exactly),
        cmocka_unit_test(a_subscriber_gets_the_ticks_of_its_own_span),
        cmocka_unit_test(threads_come_and_go_while_sampling_stops_and_starts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
