/* The iterator, the resolver and exit frames, natively and on each simulated guest. */
#include "fixture.h"
#include "functions.h"

#include "arch/arch.h"
#include "base/util.h"
#include "stack/stacks.h"

static const jts_frame framed = {.prologue = JTS_PROLOGUE_FRAME_POINTER};
static const jts_frame frameless = {.prologue = JTS_PROLOGUE_FRAMELESS, .frame_bytes = 48};

static const jts_arch *arch;
static test_walk walk;
static test_function outer, inner;

static int set_up(void **state)
{
    arch = jts_arch_get(jts_machine_isa(test_machine()));
    return test_create_runtime(state);
}

static uintptr_t walk_here(uintptr_t value)
{
    jts_walker walker;
    jts_walk_from_here(&walker, runtime);
    test_walk_finish(&walk, &walker);
    return value + 1;
}

static jts_addr add_two_functions(jts_addr callee)
{
    test_function_add(&inner, runtime, frameless, callee);
    test_function_add(&outer, runtime, framed, inner.entry);
    return outer.entry;
}

static void frames_have_their_kind_code_and_return_location(void **state)
{
    (void)state;
    assert_int_equal(test_call(add_two_functions(test_bind(walk_here)), 1), 2);
    assert_string_equal(test_walk_kinds(&walk), "XGGE");
    assert_int_equal(walk.stop, test_last_stop());
    assert_int_equal(walk.frames[0].kind, JTS_FRAME_KIND_EXIT);
    assert_int_equal(walk.frames[0].code.id, 0);
    assert_int_equal(walk.frames[1].code.address, inner.code.address);
    assert_int_equal(walk.frames[1].pc, inner.return_site);
    assert_int_equal(walk.return_words[1] & ~arch->mode_bits, outer.return_site);
    assert_int_equal(walk.frames[2].code.address, outer.code.address);
    assert_int_equal(walk.return_words[2] & ~arch->mode_bits, walk.frames[3].pc);
    assert_true(walk.frames[1].sp < walk.frames[2].sp);
}

static uintptr_t call_back(uintptr_t depth)
{
    const uintptr_t result = depth ? (uintptr_t)test_call(outer.entry, depth - 1) : walk_here(0);
    __asm__ volatile("" ::: "memory"); /* no tail call */
    return result;
}

static void a_walk_crosses_any_nesting_of_generated_code_and_c(void **state)
{
    (void)state;
    test_call(add_two_functions(test_bind(call_back)), 2);
    assert_string_equal(test_walk_kinds(&walk), "XGGEXGGEXGGE");
    assert_int_equal(walk.stop, test_last_stop());
}

__attribute__((noinline)) static uintptr_t walk_from_exit(uintptr_t value)
{
    jts_walker walker;
    jts_walk_from_exit_frame(&walker, runtime);
    test_walk_finish(&walk, &walker);
    return value;
}

static jts_addr captured[64];
static jts_stack_capture capture;

static uintptr_t runtime_call(uintptr_t value)
{
    capture = (jts_stack_capture){.pcs = captured, .limit = JTS_COUNT(captured)};
    jts_stacks_capture(runtime, NULL, &capture);
    return walk_from_exit(value) + 1;
}

static void an_exit_frame_records_the_c_function(void **state)
{
    (void)state;
    const jts_addr exit = test_add_exit_frame(runtime, test_bind(runtime_call), 1);
    assert_int_equal(test_call(add_two_functions(exit), 5), 6);
    assert_string_equal(test_walk_kinds(&walk), "XGGE");
    assert_int_equal(walk.frames[0].kind, JTS_FRAME_KIND_EXIT);
    assert_int_equal(walk.frames[0].c_function, (uintptr_t)runtime_call);
    assert_int_equal(walk.return_words[0] & ~arch->mode_bits, inner.return_site);

    assert_int_equal(capture.c_function | 1, (uintptr_t)runtime_call | 1);
    assert_true(capture.c_function_walked);
    assert_int_equal(capture.native_count, 1);
    assert_int_equal(captured[1], inner.return_site);
    assert_int_equal(captured[2], outer.return_site);
    assert_int_equal(capture.stop, test_last_stop());

    test_call(add_two_functions(test_bind(runtime_call)), 5);
    assert_int_equal(walk.count, 0);
    assert_int_equal(capture.c_function, 0);
}

static void one_exit_frame_serves_any_c_function(void **state)
{
    (void)state;
    uintptr_t (*const functions[])(uintptr_t) = {runtime_call, walk_here};
    const jts_addr exit = test_add_exit_frame(runtime, 0, 1);
    for (size_t i = 0; i < JTS_COUNT(functions); i++) {
        const jts_addr veneer = test_load_exit_veneer(exit, test_bind(functions[i]));
        assert_int_equal(test_call(add_two_functions(veneer), 5), 6);
        assert_string_equal(test_walk_kinds(&walk), "XGGE");
        assert_int_equal(walk.frames[0].c_function, (uintptr_t)functions[i]);
    }
}

static uintptr_t weigh(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,
                       uintptr_t g, uintptr_t h)
{
    return a + 10 * (b + 10 * (c + 10 * (d + 10 * (e + 10 * (f + 10 * (g + 10 * h))))));
}

static void an_exit_frame_passes_stack_arguments_on(void **state)
{
    (void)state;
    static const jts_addr args[] = {8, 7, 6, 5, 4, 3, 2, 1};
    jts_addr function;
    assert_ok(jts_machine_bind(test_machine(), (jts_host_function)weigh, "p(pppppppp)", &function));
    for (unsigned words = 8; words <= JTS_EXIT_MAX_STACK_WORDS; words++) {
        jts_addr result;
        assert_ok(jts_machine_call(test_machine(), test_add_exit_frame(runtime, function, words),
                                   args, JTS_COUNT(args), &result));
        assert_int_equal(result, 12345678);
    }
    uint8_t bytes[8];
    size_t size;
    assert_fails(jts_emit_exit_frame(runtime, &(jts_exit_call){function, 17}, bytes, 8, 64, &size),
                 JTS_ERR_LIMIT, "at most 16 words");
    assert_fails(jts_emit_exit_frame(runtime, &(jts_exit_call){function, 0}, bytes, 8, 64, &size),
                 JTS_ERR_TOO_SMALL, "too small");
}

/* A profiler's record of one rewritten return address. */
static struct {
    uintptr_t location;
    jts_addr original;
} rewritten[3];

static uintptr_t resolve(uintptr_t location, void *user)
{
    assert_ptr_equal(user, rewritten);
    for (size_t i = 0; i < JTS_COUNT(rewritten); i++)
        if (rewritten[i].location == location)
            return (uintptr_t)&rewritten[i].original;
    return location;
}

static void move_function(test_function *function, const jts_stack_frame *callee)
{
    static const uint8_t zeros[sizeof function->bytes];
    const jts_addr from = function->code.address;
    test_function_load(function);
    assert_ok(jts_code_moved(runtime, from, function->code.address));
    assert_ok(jts_machine_write_code(test_machine(), from, zeros, function->code.size));
    const unsigned word = arch->info.word_bytes;
    jts_word_store(callee->return_addr_location, word,
                   jts_word_load(callee->return_addr_location, word) - from +
                       function->code.address);
}

static uintptr_t rewrite_and_collect(uintptr_t value)
{
    const unsigned word = arch->info.word_bytes;
    walk_from_exit(0);
    for (size_t i = 0; i < JTS_COUNT(rewritten); i++) {
        rewritten[i].location = walk.frames[i].return_addr_location;
        rewritten[i].original = jts_word_load(rewritten[i].location, word);
        jts_word_store(rewritten[i].location, word, 0x1230);
    }
    walk_here(0);
    assert_null(strchr(test_walk_kinds(&walk), 'G'));

    assert_ok(jts_set_resolver(runtime, resolve, rewritten));
    walk_from_exit(0);
    assert_string_equal(test_walk_kinds(&walk), "XGGE");
    for (size_t i = 0; i < JTS_COUNT(rewritten); i++)
        assert_ptr_equal(walk.frames[i].return_addr_location, &rewritten[i].original);
    move_function(&inner, &walk.frames[0]);
    move_function(&outer, &walk.frames[1]);
    walk_here(0);
    assert_int_equal(test_generated_frame(&walk, 0)->pc, inner.return_site);
    assert_int_equal(test_generated_frame(&walk, 1)->pc, outer.return_site);

    for (size_t i = 0; i < JTS_COUNT(rewritten); i++)
        jts_word_store(rewritten[i].location, word, rewritten[i].original);
    return value + 1;
}

static void a_collector_moves_live_code_through_resolved_locations(void **state)
{
    (void)state;
    const jts_addr exit = test_add_exit_frame(runtime, test_bind(rewrite_and_collect), 1);
    assert_int_equal(test_call(add_two_functions(exit), 8), 9);
}

static uintptr_t resolve_by_content(uintptr_t location, void *original)
{
    return jts_word_load(location, arch->info.word_bytes) == 0x1230 ? (uintptr_t)original
                                                                    : location;
}

static void a_return_address_in_a_register_is_resolved_too(void **state)
{
    (void)state;
    const jts_frame_step held = {0, JTS_FRAME_MOVED, JTS_REG_RETURN, 1};
    const jts_frame frame = {.steps = &held, .count = 1};
    const jts_code leaf = {.name = "leaf", .address = 0x8000, .size = 16, .frame = &frame};
    assert_ok(jts_code_added(runtime, &leaf));
    jts_addr original = 0x4560;
    assert_ok(jts_set_resolver(runtime, resolve_by_content, &original));
    for (jts_addr value = 0x1230; value <= 0x1240; value += 16) {
        jts_regs regs = {.pc = leaf.address, .general[1] = value};
        regs.general[arch->sp] = 0x100;
        jts_walker walker;
        jts_walk_from_regs(&walker, runtime, &regs);
        test_walk_finish(&walk, &walker);
        assert_int_equal(walk.frames[1].pc, value == 0x1230 ? original : value);
        assert_int_equal(walk.frames[0].return_addr_location,
                         value == 0x1230 ? (uintptr_t)&original : 0);
    }
}

static void a_second_resolver_is_refused(void **state)
{
    (void)state;
    assert_ok(jts_set_resolver(runtime, resolve, rewritten));
    assert_fails(jts_set_resolver(runtime, resolve, NULL), JTS_ERR_BUSY, "already installed");
    assert_ok(jts_set_resolver(runtime, NULL, NULL));
    assert_ok(jts_set_resolver(runtime, resolve, NULL));
    assert_fails(jts_set_resolver(NULL, resolve, NULL), JTS_ERR_ARGUMENT, "NULL");
}

static void new_code_at_an_old_address_is_walked_by_its_own_description(void **state)
{
    (void)state;
    const jts_addr host = test_bind(walk_here);
    jts_addr address;
    assert_ok(jts_machine_alloc_code(test_machine(), sizeof inner.bytes, &address));
    for (uint32_t bytes = 16; bytes < 100; bytes += 16) {
        const jts_frame frame = {.prologue = JTS_PROLOGUE_FRAMELESS, .frame_bytes = bytes};
        test_function_build(&inner, arch->info.isa, frame, false, host);
        inner.code.address = address;
        assert_ok(jts_machine_write_code(test_machine(), address, inner.bytes, inner.code.size));
        assert_ok(jts_code_added(runtime, &inner.code));
        test_function_add(&outer, runtime, framed, address);
        test_call(outer.entry, 0);
        assert_string_equal(test_walk_kinds(&walk), "XGGE");
        assert_int_equal(walk.stop, test_last_stop());
    }
}

static void undescribed_frameless_code_loses_its_callers_and_gains_none(void **state)
{
    (void)state;
    test_function middle;
    test_function_build(&inner, arch->info.isa, frameless, false, test_bind(walk_here));
    test_function_load(&inner);
    inner.code.frame = NULL;
    assert_ok(jts_code_added(runtime, &inner.code));
    test_function_add(&middle, runtime, framed, inner.entry);
    test_function_add(&outer, runtime, framed, middle.entry);
    test_call(outer.entry, 0);
    /* The frame pointer is still the middle function's, and would name the outer as the caller. */
    assert_string_equal(test_walk_kinds(&walk), "XG");
    assert_int_equal(walk.stop, JTS_WALK_UNKNOWN_CODE);
}

static uintptr_t walk_garbage(uintptr_t value)
{
    walk_here(0);
    const jts_addr sp = test_generated_frame(&walk, 0)->sp;
    const jts_addr mask = arch->info.word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
    const jts_addr near[] = {0, sp, outer.code.address, inner.code.address, mask};
    unsigned stops[JTS_WALK_ONLY_C_LEFT + 1] = {0};
    uint64_t seed = 3;
    for (unsigned round = 0; round < 1000; round++) {
        jts_regs regs;
        for (size_t i = 0; i <= JTS_REG_COUNT; i++) {
            const uint64_t random = test_random(&seed);
            const jts_addr nearby = near[random % JTS_COUNT(near)] + (random >> 8) % 16 * 4;
            *(i ? &regs.general[i - 1] : &regs.pc) = (random >> 16 & 7 ? nearby : random) & mask;
        }
        jts_walker walker;
        jts_walk_from_regs(&walker, runtime, &regs);
        test_walk_finish(&walk, &walker);
        stops[walk.stop]++;
    }
    assert_int_equal(stops[JTS_WALK_RUNNING], 0);
    assert_true(stops[JTS_WALK_OUT_OF_BOUNDS] && stops[JTS_WALK_UNKNOWN_CODE]);
    return value;
}

static void garbage_registers_neither_fault_nor_hang(void **state)
{
    (void)state;
    test_call(add_two_functions(test_add_exit_frame(runtime, test_bind(walk_garbage), 1)), 0);
}

static uintptr_t walk_a_cycle(uintptr_t value)
{
    walk_here(0);
    const uintptr_t record =
        test_generated_frame(&walk, 0)->return_addr_location - arch->info.word_bytes;
    const jts_addr saved = jts_word_load(record, arch->info.word_bytes);
    jts_word_store(record, arch->info.word_bytes, record);
    walk_here(0);
    capture = (jts_stack_capture){.pcs = captured, .limit = JTS_COUNT(captured)};
    jts_stacks_capture(runtime, NULL, &capture);
    jts_word_store(record, arch->info.word_bytes, saved);
    return value;
}

static void a_cycle_of_frame_pointers_stops_the_walk(void **state)
{
    (void)state;
    test_function_add(&inner, runtime, framed, test_bind(walk_a_cycle));
    test_function_add(&outer, runtime, framed, inner.entry);
    test_call(outer.entry, 0);
    assert_string_equal(test_walk_kinds(&walk), "XGG");
    assert_int_equal(walk.stop, JTS_WALK_NO_PROGRESS);
    assert_int_equal(capture.stop, JTS_WALK_NO_PROGRESS);
    assert_int_equal(capture.count, 3);
}

static uintptr_t capture_some(uintptr_t limit)
{
    memset(captured, 0, sizeof captured);
    capture = (jts_stack_capture){.pcs = captured, .limit = limit};
    jts_stacks_capture(runtime, NULL, &capture);
    return capture.count;
}

static void a_capture_stays_within_its_limit(void **state)
{
    (void)state;
    const jts_addr entry = add_two_functions(test_bind(capture_some));
    for (size_t limit = 0; limit < 3; limit++) {
        assert_int_equal(test_call(entry, limit), limit);
        assert_int_equal(captured[limit], 0);
        assert_int_equal(capture.stop, JTS_WALK_TOO_DEEP);
    }
}

static jts_addr captured_sps[JTS_COUNT(captured)];

static uintptr_t capture_and_walk(uintptr_t limit)
{
    memset(captured, 0, sizeof captured);
    capture = (jts_stack_capture){.pcs = captured, .sps = captured_sps, .limit = limit};
    jts_stacks_capture(runtime, NULL, &capture);
    jts_walker walker;
    jts_walk_from_here(&walker, runtime);
    test_walk_finish(&walk, &walker);
    return 0;
}

/* The first capture of a chain fills the cache, and the later ones take like frames in runs. */
static void a_capture_agrees_with_the_iterator_through_runs_of_like_frames(void **state)
{
    (void)state;
    enum { CHAIN = 16 };
    static test_function chain[CHAIN];
    uint64_t seed = 7;
    for (int round = 0; round < 8; round++) {
        jts_addr entry = test_bind(capture_and_walk);
        for (size_t i = 0; i < CHAIN; i++) {
            const jts_frame frame =
                test_random(&seed) % 4 ? framed : test_random_frame(arch->info.isa, &seed);
            test_function_add(&chain[i], runtime, frame, entry);
            entry = chain[i].entry;
        }
        for (size_t limit = CHAIN + 1; limit > 1; limit--) {
            test_call(entry, limit);
            assert_int_equal(capture.count, limit);
            assert_int_equal(captured[limit], 0);
            for (size_t i = 1; i < limit; i++) {
                assert_int_equal(captured[i], chain[i - 1].return_site);
                assert_int_equal(captured_sps[i], walk.frames[i].sp);
            }
        }
    }
}

static void count_exit(uintptr_t function, jts_exit_kind kind, void *exits)
{
    (void)function;
    *(unsigned *)exits += kind == JTS_EXIT_RETURNED;
}

static void exit_hooks_change_no_address_in_a_walk(void **state)
{
    (void)state;
    static test_walk walks[2];
    unsigned exits = 0;
    uint64_t seed = 6;
    assert_ok(jts_set_exit_hook(runtime, count_exit, &exits));
    for (unsigned round = 0; round < 8; round++) {
        test_function_add_with_site(&inner, runtime, test_random_frame(arch->info.isa, &seed),
                                    test_bind(call_back));
        test_function_add_with_site(&outer, runtime, test_random_frame(arch->info.isa, &seed),
                                    inner.entry);
        for (volatile int on = 0; on < 2; on++) { /* volatile, to keep one call site */
            assert_ok(jts_site_switch_all(runtime, on));
            test_call(outer.entry, 1);
            walks[on] = walk;
        }
        assert_int_equal(exits, 4 * (round + 1));
        assert_string_equal(test_walk_kinds(&walk), "XGGEXGGE");
        assert_int_equal(walks[0].count, walks[1].count);
        for (size_t i = 0; i < walk.count; i++) {
            assert_int_equal(walks[0].frames[i].pc, walks[1].frames[i].pc);
            assert_int_equal(walks[0].frames[i].sp, walks[1].frames[i].sp);
            assert_int_equal(walks[0].return_words[i], walks[1].return_words[i]);
        }
    }
}

#define WALK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, test_destroy_runtime)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WALK_TEST(frames_have_their_kind_code_and_return_location),
        WALK_TEST(a_walk_crosses_any_nesting_of_generated_code_and_c),
        WALK_TEST(an_exit_frame_records_the_c_function),
        WALK_TEST(one_exit_frame_serves_any_c_function),
        WALK_TEST(an_exit_frame_passes_stack_arguments_on),
        WALK_TEST(a_collector_moves_live_code_through_resolved_locations),
        WALK_TEST(exit_hooks_change_no_address_in_a_walk),
        WALK_TEST(a_return_address_in_a_register_is_resolved_too),
        WALK_TEST(a_second_resolver_is_refused),
        WALK_TEST(new_code_at_an_old_address_is_walked_by_its_own_description),
        WALK_TEST(undescribed_frameless_code_loses_its_callers_and_gains_none),
        WALK_TEST(garbage_registers_neither_fault_nor_hang),
        WALK_TEST(a_cycle_of_frame_pointers_stops_the_walk),
        WALK_TEST(a_capture_stays_within_its_limit),
        WALK_TEST(a_capture_agrees_with_the_iterator_through_runs_of_like_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
