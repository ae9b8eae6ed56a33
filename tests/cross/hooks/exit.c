/* Exit hooks, natively and on every guest. */
#include "jit.h"

#include "hook/side_stack.h"

#include "base/util.h"

#include <jitscope/sim.h>

static jts_runtime *runtime;
static hook_log seen;
static jit_function f, g;

static int set_up(void **state)
{
    (void)state;
    runtime = logging_runtime(&seen);
    f = g = (jit_function){0};
    return jts_site_switch_all(runtime, true) != JTS_OK;
}

static int tear_down(void **state)
{
    (void)state;
    return jts_runtime_destroy(runtime) != JTS_OK;
}

/* An odd round emits the code before the exit hook is set. */
static void compile_pair(jts_site_options options, bool tail, size_t round)
{
    assert_ok(jts_set_exit_hook(runtime, NULL, NULL));
    if (round % 2 == 0)
        assert_ok(jts_set_exit_hook(runtime, log_exit, &seen));
    g = (jit_function){.options = options, .signs = true};
    jit_compile(runtime, &g);
    f = (jit_function){.options = options, .callee = g.entry, .tail = tail};
    jit_compile(runtime, &f);
    if (round % 2)
        assert_ok(jts_set_exit_hook(runtime, log_exit, &seen));
    seen = (hook_log){0};
}

static void every_kind_of_site_matches_each_entry_with_one_exit(void **state)
{
    (void)state;
    jts_site_options options;
    for (size_t i = 0; jit_variant(i / 2, &options); i++) {
        compile_pair(options, false, i);
        assert_int_equal(jit_call(&f, 1), 3);
        assert_string_equal(seen.events, "((()))");
        assert_int_equal(seen.function, f.address);
        assert_int_equal(seen.caller, f.after_call);
        assert_int_equal(jit_call(&g, 2), 3);
    }
}

static void a_million_tail_calls_are_balanced_and_take_no_memory(void **state)
{
    (void)state;
    const size_t count = test_is_simulated() || test_is_under_qemu() ? 5000 : 1000000;
    for (size_t round = 0; round < 3; round++) {
        compile_pair((jts_site_options){.save = JTS_SAVE_ARGUMENTS, .explicit_exits = round == 2},
                     true, round);
        jit_function outer = {.callee = f.entry};
        jit_compile(runtime, &outer);
        assert_int_equal(jit_call(&outer, 0), 2);
        assert_string_equal(seen.events, "(()())");
        assert_int_equal(seen.caller, outer.after_call);
        seen = (hook_log){0};
        assert_int_equal(jit_call(&f, count), 1);
        assert_int_equal(seen.entries, count + 2);
        assert_int_equal(seen.returns, count + 2);
        /* Each call has ended before the next begins. */
        assert_null(strstr(seen.events, "(("));
    }
}

static void recursion_goes_a_hundred_thousand_deep(void **state)
{
    (void)state;
    f.options.save = JTS_SAVE_DECLARED;
    f.options.live_at_entry.general = jts_machine_isa(test_machine()) == JTS_ISA_X64 ? 0x20 : 1;
    f.options.live_at_exit.general = 1;
    jit_compile(runtime, &f);
    assert_int_equal(jit_call(&f, 100000), 100001);
    assert_int_equal(seen.entries, 100001);
    assert_int_equal(seen.returns, 100001);
    assert_int_equal(jts_calls_dropped(runtime), 0);
}

static void calls_past_the_side_stacks_end_run_unreported_and_are_counted(void **state)
{
    (void)state;
    jit_compile(runtime, &f);
    assert_int_equal(jit_call(&f, 0), 1);
    jts_hook_thread *thread = &jts_machine_block(test_machine())->hook;
    const jts_addr limit = thread->limit;
    thread->limit = thread->top + 2 * sizeof(jts_call);
    const jts_addr result = jit_call(&f, 4);
    thread->limit = limit;
    assert_int_equal(result, 5);
    assert_string_equal(seen.events, "()(())");
    assert_int_equal(jts_calls_dropped(runtime), 3);
}

static hook_log later;

static uintptr_t replace_hooks(uintptr_t unused)
{
    (void)unused;
    assert_ok(jts_set_entry_hook(runtime, NULL, NULL));
    assert_ok(jts_set_exit_hook(runtime, NULL, NULL));
    assert_ok(jts_set_exit_hook(runtime, log_exit, &later));
    return jit_call(&g, 0);
}

static void an_exit_hook_hears_only_of_calls_that_began_under_it(void **state)
{
    (void)state;
    jit_compile(runtime, &g);
    f.callee = jit_bind(replace_hooks);
    jit_compile(runtime, &f);
    assert_int_equal(jit_call(&f, 2), 4);
    assert_string_equal(seen.events, "(((");
    assert_string_equal(later.events, ")");
}

static uintptr_t move_f(uintptr_t unused)
{
    (void)unused;
    assert_ok(jts_code_moved(runtime, f.address, g.address));
    static const uint8_t junk[JIT_BYTES];
    assert_ok(jts_machine_write_code(test_machine(), f.address, junk, sizeof junk));
    return 7;
}

static void an_exit_names_the_function_where_it_is_now(void **state)
{
    (void)state;
    jit_assemble(runtime, &g);
    f = (jit_function){.tail = true, .callee = jit_bind(move_f)};
    jit_compile(runtime, &f);
    assert_int_equal(jit_call(&f, 0), 7);
    assert_string_equal(seen.events, "()");
    assert_int_equal(seen.function, g.address);
}

enum { BYSTANDERS = 20000, DEEP = 300 };

static jts_addr homes[2];
static size_t moves, stale_exits;
static size_t bystanders;

/* Only the registry's view of the code moves, to addresses that nothing runs. */
static uintptr_t collect(uintptr_t unused)
{
    (void)unused;
    const jts_addr to = 0x100000 + ++moves * 2 * JIT_BYTES;
    for (size_t i = 0; i < 2; i++) {
        assert_ok(jts_code_moved(runtime, homes[i], to + i * JIT_BYTES));
        homes[i] = to + i * JIT_BYTES;
    }
    assert_ok(jts_code_added(runtime, &(jts_code){.name = "idle", .address = 16, .size = 1}));
    for (size_t i = 0; i < bystanders; i++)
        assert_ok(jts_code_moved(runtime, 16 + i, 17 + i));
    assert_ok(jts_code_removed(runtime, 16 + bystanders));
    return 0;
}

static void require_home(uintptr_t function, jts_exit_kind kind, void *user)
{
    (void)kind, (void)user;
    stale_exits += function != homes[0] && function != homes[1];
}

static void compile_for_collection(uintptr_t (*middle)(uintptr_t))
{
    assert_ok(jts_set_exit_hook(runtime, NULL, NULL));
    assert_ok(jts_set_exit_hook(runtime, require_home, NULL));
    f = (jit_function){.options.save = JTS_SAVE_ARGUMENTS, .callee = jit_bind(middle)};
    g = (jit_function){.options.save = JTS_SAVE_ARGUMENTS, .callee = jit_bind(collect)};
    jit_compile(runtime, &f);
    jit_compile(runtime, &g);
    homes[0] = f.address;
    homes[1] = g.address;
}

static uintptr_t collect_at_many_depths(uintptr_t unused)
{
    (void)unused;
    static const unsigned depths[] = {DEEP, 1, 3 * DEEP, DEEP, 2 * DEEP};
    for (size_t i = 0; i < JTS_COUNT(depths); i++) {
        assert_int_equal(jit_call(&g, depths[i]), depths[i] + 1);
        assert_ok(jts_code_moved(runtime, homes[1], g.address));
        homes[1] = g.address;
    }
    return 0;
}

static void deep_calls_follow_their_code_through_many_collections(void **state)
{
    (void)state;
    compile_for_collection(collect_at_many_depths);
    assert_int_equal(jit_call(&f, DEEP), DEEP + 1);
    assert_int_equal(stale_exits, 0);
}

/* With a scan for each move, this would look at two billion calls. */
static void a_collection_does_not_scan_every_call_for_every_move(void **state)
{
    (void)state;
    if (test_is_simulated())
        skip_because("the guests add only time");
    compile_for_collection(collect);
    bystanders = BYSTANDERS;
    assert_int_equal(jit_call(&f, 100000), 100001);
    assert_int_equal(stale_exits, 0);
    const jts_side_stack *stack = jts_pointer(jts_native_block.hook.side_stack);
    assert_in_range(stack->index.noted, 100000 - JTS_UNINDEXED_CALLS, 100001);
}

static void rewriting_is_refused_under_a_shadow_stack_and_exit_sites_work(void **state)
{
    (void)state;
    test_machine()->cpu.shadow_stack = true;
    const jts_status emitted = jts_emit_entry_site(runtime, NULL, f.bytes, JIT_BYTES, 0, &f.site);
    g.options.explicit_exits = true;
    jit_compile(runtime, &g);
    const jts_addr result = jit_call(&g, 1);
    assert_ok(jts_set_exit_hook(runtime, NULL, NULL));
    jit_compile(runtime, &f);
    const jts_status set = jts_set_exit_hook(runtime, log_exit, &seen);
    test_machine()->cpu.shadow_stack = false;
    assert_int_equal(emitted, JTS_ERR_UNSUPPORTED);
    assert_fails(set, JTS_ERR_UNSUPPORTED, "explicit_exits");
    assert_int_equal(result, 2);
    assert_string_equal(seen.events, "(())");
}

#if TEST_HAS_SIM
static size_t steps, wrong_steps;

/* `user` calls f, which calls g. */
static void check_step(const jts_regs *regs, void *user)
{
    jts_walker walker;
    jts_walk_from_regs(&walker, runtime, regs);
    jts_stack_frame frame;
    jts_addr outermost = 0;
    bool right = true;
    while (jts_walk_next(&walker, &frame)) {
        if (frame.kind != JTS_FRAME_KIND_GENERATED)
            continue;
        const jit_function *outer = user;
        right &= frame.pc == regs->pc || frame.pc == f.after_call - (f.entry & 1) ||
                 frame.pc == outer->after_call;
        outermost = frame.code.address;
    }
    right &= outermost == ((const jit_function *)user)->address;
    if (!right && !wrong_steps++)
        print_message("the walk is wrong at %#llx\n", (unsigned long long)regs->pc);
    steps++;
}

static void the_walk_crosses_every_instruction_of_every_site_and_stub(void **state)
{
    (void)state;
    if (!test_is_simulated())
        skip_because("only the simulator single-steps");
    jts_site_options options;
    for (size_t i = 0; jit_variant(i / 2, &options); i++) {
        compile_pair(options, i % 5 == 0, i);
        if (options.patchable && i % 2)
            assert_ok(jts_site_switch(runtime, g.site, g.address, false));
        jit_function outer = {.callee = f.entry, .options.patchable = true};
        jit_compile(runtime, &outer);
        assert_ok(jts_site_switch(runtime, outer.site, outer.address, false));
        assert_ok(jts_sim_set_step(test_machine(), check_step, &outer));
        jit_call(&outer, 0);
        jit_call(&outer, 0); /* x64 now takes its short path */
        assert_ok(jts_sim_set_step(test_machine(), NULL, NULL));
        assert_int_equal(wrong_steps, 0);
    }
    assert_true(steps > 1000);
}
#endif

static uintptr_t check_callers(uintptr_t unused)
{
    (void)unused;
    jts_walker walker;
    jts_walk_from_here(&walker, runtime);
    size_t callers = 0;
    for (jts_stack_frame frame; jts_walk_next(&walker, &frame);)
        callers += frame.kind == JTS_FRAME_KIND_GENERATED && frame.pc == f.after_call;
    assert_int_equal(callers, 4);
    return 0;
}

static void a_walk_sees_the_true_return_addresses_signed_or_not(void **state)
{
    (void)state;
    f = (jit_function){.callee = jit_bind(check_callers), .signs = true};
    jit_compile(runtime, &f);
    assert_int_equal(jit_call(&f, 3), 4);
    assert_int_equal(seen.returns, 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kind_of_site_matches_each_entry_with_one_exit),
        TEST(a_million_tail_calls_are_balanced_and_take_no_memory),
        TEST(recursion_goes_a_hundred_thousand_deep),
        TEST(calls_past_the_side_stacks_end_run_unreported_and_are_counted),
        TEST(an_exit_hook_hears_only_of_calls_that_began_under_it),
        TEST(an_exit_names_the_function_where_it_is_now),
        TEST(deep_calls_follow_their_code_through_many_collections),
        TEST(a_collection_does_not_scan_every_call_for_every_move),
        TEST(rewriting_is_refused_under_a_shadow_stack_and_exit_sites_work),
#if TEST_HAS_SIM
        TEST(the_walk_crosses_every_instruction_of_every_site_and_stub),
#endif
        TEST(a_walk_sees_the_true_return_addresses_signed_or_not)
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
