/* What a tick and an embedder's sample hold. */
#include "functions.h"
#include "recording.h"

#include <inttypes.h>
#include <unistd.h>

enum { BYTECODE = 0x1000, CALLBACK = 0x2000 };

static recording record;
static test_function inner, outer;
static jts_addr sampled[JTS_SAMPLE_MAX_FRAMES];
static jts_sample sample;
static jts_interpreter_frame interpreted[8];
static size_t interpreted_count;

static const jts_frame with_frame_pointer = {.prologue = JTS_PROLOGUE_FRAME_POINTER};

static int start(void **state)
{
    (void)state;
    recording_start(&record, JTS_CLOCK_NONE, 0);
    return 0;
}

static int finish(void **state)
{
    (void)state;
    recording_free(&record);
    return 0;
}

static const jts_tick *only_tick(void)
{
    recording_stop(&record);
    require(record.ticks.count == 1);
    return &record.ticks.items[0];
}

__attribute__((noinline)) static uintptr_t take_both(uintptr_t argument)
{
    jts_thread_add_tick(record.thread);
    sample = jts_thread_sample(record.thread, NULL, sampled, JTS_COUNT(sampled));
    return argument + 1;
}

/* A digit for each bytecode frame, and i or o for a generated one. Native frames are left out. */
static const char *spell(const jts_addr *frames, size_t depth)
{
    const char *text = "";
    for (size_t i = 0; i < depth; i++) {
        if (frames[i] - BYTECODE < 10)
            text = test_format("%s%d", text, (int)(frames[i] - BYTECODE));
        else if (frames[i] + 1 == inner.return_site || frames[i] + 1 == outer.return_site)
            text = test_format("%s%c", text, frames[i] + 1 == inner.return_site ? 'i' : 'o');
    }
    return text;
}

static bool lies_in(jts_addr pc, uintptr_t (*function)(uintptr_t))
{
    return pc - ((uintptr_t)function & ~(uintptr_t)1) < 400;
}

static void call_through_two(jts_addr callee)
{
    test_function_add(&inner, record.runtime, with_frame_pointer, callee);
    test_function_add(&outer, record.runtime, with_frame_pointer, inner.entry);
    test_call(outer.entry, 0);
}

static void an_added_tick_starts_at_the_caller(void **state)
{
    (void)state;
    call_through_two(test_bind(take_both));
    const jts_tick *tick = only_tick();
    assert_true(lies_in(tick->frames[0], take_both));
    assert_string_equal(spell(tick->frames + 1, 2), "io");
    if (jts_machine_isa(test_machine()) != JTS_ISA_ARM) /* whose cmocka has no unwind data */
        assert_int_equal(tick->stop, JTS_WALK_COMPLETE);
    assert_int_equal(tick->entry, 0);
    assert_int_equal(sample.count, tick->depth);
    assert_memory_equal(sampled + 1, tick->frames + 1, (tick->depth - 1) * sizeof(jts_addr));
}

static uintptr_t try_every_limit(uintptr_t argument)
{
    jts_addr all[64];
    const jts_sample whole = jts_thread_sample(record.thread, NULL, all, JTS_COUNT(all));
    const size_t depth = whole.count;
    assert_in_range(depth, 3, JTS_COUNT(all) - 2);
    assert_int_equal(jts_thread_sample(record.thread, NULL, NULL, 0).count, 0);
    for (size_t limit = 0; limit <= depth + 1; limit++) {
        jts_addr frames[64] = {0};
        sample = jts_thread_sample(record.thread, NULL, frames, limit);
        assert_int_equal(sample.count, JTS_MIN(limit, depth));
        assert_int_equal(sample.stop, limit < depth ? JTS_WALK_TOO_DEEP : whole.stop);
        for (size_t i = 1; i < JTS_COUNT(frames); i++)
            assert_int_equal(frames[i], i < sample.count ? all[i] : 0);
        assert_int_equal(frames[0] != 0, limit != 0);
    }
    return argument;
}

static void a_sample_never_passes_its_limit_and_needs_no_sampler(void **state)
{
    (void)state;
    recording_stop(&record);
    call_through_two(test_bind(try_every_limit));
}

static size_t list_interpreted(jts_interpreter_frame *frames, size_t limit, void *user)
{
    assert_ptr_equal(user, &record);
    for (size_t i = 0; i < interpreted_count && i < limit; i++)
        frames[i] = interpreted[interpreted_count - 1 - i];
    return interpreted_count;
}

/* Runs two bytecode frames, and from them `outer`, then `inner`, and then the sample. */
__attribute__((noinline)) static uintptr_t interpret(uintptr_t level)
{
    const size_t before = interpreted_count;
    const jts_addr position = jts_thread_position(record.thread, &before);
    for (; interpreted_count < before + 2; interpreted_count++)
        interpreted[interpreted_count] =
            (jts_interpreter_frame){BYTECODE + interpreted_count, position};
    if (level < 2)
        test_call(level ? inner.entry : outer.entry, level + 1);
    else
        take_both(0);
    interpreted_count = before;
    return 0;
}

static void interpreted_and_compiled_frames_come_out_in_order(void **state)
{
    (void)state;
    jts_thread_set_interpreter(record.thread, list_interpreted, &record);
    const jts_addr entry = test_add_exit_frame(record.runtime, test_bind(interpret), 0);
    test_function_add(&inner, record.runtime, with_frame_pointer, entry);
    test_function_add(&outer, record.runtime, with_frame_pointer, test_bind(interpret));
    interpret(0);
    const jts_tick *tick = only_tick();
    assert_string_equal(spell(tick->frames, tick->depth), "54i32o10");
    assert_string_equal(spell(sampled, sample.count), "54i32o10");
    assert_int_equal(tick->entry, 0);
    if (!test_is_simulated()) /* the interpreter's own frame has made way */
        assert_string_equal(spell(tick->frames + 1, 3), "54i");
}

__attribute__((noinline)) static uintptr_t helper(uintptr_t argument)
{
    return take_both(argument) + 1;
}

__attribute__((noinline)) static uintptr_t runtime_call(uintptr_t argument)
{
    return helper(argument) + 1;
}

static jts_addr call_runtime(jts_addr function)
{
    assert_ok(jts_runtime_enable(record.runtime, "prof"));
    call_through_two(test_add_exit_frame(record.runtime, function, 0));
    const jts_tick *tick = only_tick();
    assert_string_equal(spell(tick->frames, tick->depth), "io");
    assert_int_equal(sample.count, tick->depth - tick->entry - 1);
    assert_int_equal(sampled[0], tick->frames[tick->entry + 1]);
    return tick->frames[tick->entry];
}

static const char *finish_with_log(void)
{
    recording_free(&record);
    start(NULL);
    return take_log((unsigned)getpid());
}

static void a_tick_begins_with_the_c_function_and_a_sample_leaves_it_out(void **state)
{
    (void)state;
    const jts_addr entry = call_runtime(test_bind(runtime_call));
    assert_true(lies_in(entry, runtime_call));
    const char *log = finish_with_log();
    if (test_is_simulated()) { /* the host function is one frame, however deep it goes */
        assert_contains(log, test_format("\ntick,0x%" PRIx64 ",", entry));
    } else {
        assert_contains(log,
                        test_format(",0,0x0,0,0x%" PRIx64 ",0x%" PRIx64 ",", entry, sampled[0]));
        assert_contains(log, "\njitscope-inner,0x");
    }
}

static void a_c_function_that_made_a_tail_call_is_still_named(void **state)
{
    (void)state;
    if (test_is_simulated())
        skip_because("a simulator sees no further than the host function");
    const uintptr_t target = (uintptr_t)take_both;
    uint32_t jump[4] = {0xe51ff004, (uint32_t)target}; /* ldr pc, [pc, #-4] */
    if (jts_machine_isa(test_machine()) == JTS_ISA_ARM64) {
        jump[0] = 0x58000050; /* ldr x16, .+8; br x16 */
        jump[1] = 0xd61f0200;
        memcpy(jump + 2, &target, sizeof target);
    } else if (jts_machine_isa(test_machine()) != JTS_ISA_ARM) {
        jump[0] = sizeof target == 8 ? 0xb8489090 : 0xb8909090; /* mov eax, target; jmp eax */
        memcpy(jump + 1, &target, sizeof target);
        jump[1 + sizeof target / 4] = 0xe0ff;
    }
    const jts_addr function = test_load(jump, sizeof jump);
    assert_int_equal(call_runtime(function), function);
    assert_contains(finish_with_log(), test_format(",0,0x0,0,0x%" PRIx64 ",", function));
}

static uintptr_t as_callback(uintptr_t argument)
{
    const jts_vm_state before = jts_thread_set_state(record.thread, JTS_STATE_EXTERNAL);
    assert_int_equal(jts_thread_set_callback(record.thread, CALLBACK), 0);
    runtime_call(argument);
    assert_int_equal(jts_thread_set_state(record.thread, before), JTS_STATE_EXTERNAL);
    return argument;
}

static void an_external_callback_stands_for_the_native_frames(void **state)
{
    (void)state;
    call_through_two(test_bind(as_callback));
    const jts_tick *tick = only_tick();
    assert_int_equal(tick->state, JTS_STATE_EXTERNAL);
    assert_int_equal(tick->callback, CALLBACK);
    assert_string_equal(spell(tick->frames + 1, 2), "io");
    assert_int_equal(sample.callback, CALLBACK);
    take_both(0);
    assert_int_equal(sample.state, JTS_STATE_GENERATED);
    assert_int_equal(sample.callback, 0);
}

#define STACK_TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STACK_TEST(an_added_tick_starts_at_the_caller),
        STACK_TEST(a_sample_never_passes_its_limit_and_needs_no_sampler),
        STACK_TEST(interpreted_and_compiled_frames_come_out_in_order),
        STACK_TEST(a_tick_begins_with_the_c_function_and_a_sample_leaves_it_out),
        STACK_TEST(a_c_function_that_made_a_tail_call_is_still_named),
        STACK_TEST(an_external_callback_stands_for_the_native_frames)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
