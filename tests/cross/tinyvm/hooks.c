/* The entry hook under a real JIT: exact counts, the right callers, and nothing once it is gone. */
#include "fixture.h"

static const char squares[] = "fn foo(i) { return i * i; }\n"
                              "fn bar() {\n"
                              "    let result = 0; let i = 0;\n"
                              "    while i < 100 {\n"
                              "        result = foo(i);\n"
                              "        i = i + 1;\n"
                              "    }\n"
                              "    return result;\n"
                              "}\n";
enum { CALL_LINE = 5 };

typedef struct tally {
    jts_runtime *runtime;
    unsigned bar_from_c;
    unsigned foo_from_bar[JTS_TIER_OPTIMIZED + 1];
    unsigned other;
} tally;

static void record_entry(uintptr_t function, uintptr_t return_addr_location, void *user)
{
    tally *seen = user;
    jts_code_info callee = {0}, caller = {0};
    char callee_name[8] = "", caller_name[8] = "";
    jts_code_lookup(seen->runtime, function, &callee, callee_name, sizeof callee_name);
    bool from_generated = jts_code_lookup(seen->runtime, read_word(return_addr_location), &caller,
                                          caller_name, sizeof caller_name);
    bool first_byte = callee.address == function;
    if (first_byte && strcmp(callee_name, "bar") == 0 && !from_generated)
        seen->bar_from_c++;
    else if (first_byte && strcmp(callee_name, "foo") == 0 && strcmp(caller_name, "bar") == 0 &&
             caller.line == CALL_LINE)
        seen->foo_from_bar[callee.tier]++;
    else
        seen->other++;
}

static void assert_tally(tally *seen, unsigned bar, unsigned baseline_foo, unsigned optimized_foo)
{
    assert_int_equal(seen->other, 0);
    assert_int_equal(seen->bar_from_c, bar);
    assert_int_equal(seen->foo_from_bar[JTS_TIER_BASELINE], baseline_foo);
    assert_int_equal(seen->foo_from_bar[JTS_TIER_OPTIMIZED], optimized_foo);
    *seen = (tally){.runtime = seen->runtime};
}

static void run_optimise_and_run_again(tinyvm *vm)
{
    assert_int_equal(run_function(vm, "bar"), 9801);
    assert_vm(vm, tinyvm_compile(vm, "foo", JTS_TIER_OPTIMIZED));
    assert_int_equal(run_function(vm, "bar"), 9801);
}

static void every_entry_is_counted_with_its_caller_until_the_hook_is_cleared(void **state)
{
    tally seen = {.runtime = test_runtime(NULL)};
    assert_ok(jts_set_entry_hook(seen.runtime, record_entry, &seen));
    tinyvm *vm = load_program(seen.runtime, JTS_TIER_BASELINE, NULL, squares);
    run_optimise_and_run_again(vm);
    assert_tally(&seen, 2, 100, 100);

    assert_ok(jts_set_entry_hook(seen.runtime, NULL, NULL));
    assert_vm(vm, tinyvm_compile(vm, "foo", JTS_TIER_BASELINE));
    assert_vm(vm, tinyvm_compile(vm, "bar", JTS_TIER_BASELINE));
    run_optimise_and_run_again(vm);
    assert_tally(&seen, 0, 0, 0);

    /* The new code has no sites, so not even another hook hears of it. */
    assert_ok(jts_set_entry_hook(seen.runtime, record_entry, &seen));
    assert_int_equal(run_function(vm, "bar"), 9801);
    assert_tally(&seen, 0, 0, 0);
    finish(vm, seen.runtime);
}

static void moved_sites_outlive_their_hook_and_call_the_next(void **state)
{
    hook_counts first;
    tally seen = {.runtime = counting_runtime(HOOKS_ENTRY, &first)};
    tinyvm *vm = load_program(seen.runtime, JTS_TIER_OPTIMIZED, NULL, squares);
    assert_ok(jts_set_entry_hook(seen.runtime, NULL, NULL));
    assert_vm(vm, tinyvm_collect(vm));
    assert_int_equal(run_function(vm, "bar"), 9801);

    assert_ok(jts_set_entry_hook(seen.runtime, record_entry, &seen));
    assert_int_equal(run_function(vm, "bar"), 9801);
    assert_tally(&seen, 1, 0, 100);
    assert_int_equal(first.entries, 0);
    finish(vm, seen.runtime);
}

typedef struct moved_exits {
    jts_runtime *runtime;
    unsigned current, stale;
} moved_exits;

static void check_exit(uintptr_t function, jts_exit_kind kind, void *user)
{
    moved_exits *exits = user;
    jts_code_info code;
    bool current = jts_code_lookup(exits->runtime, function, &code, NULL, 0) &&
                   code.address == function && kind == JTS_EXIT_RETURNED;
    ++*(current ? &exits->current : &exits->stale);
}

static void exits_name_the_new_address_of_code_that_moved_under_them(void **state)
{
    const char *source = test_read(TEST_SOURCE_DIR "/examples/tinyvm/programs/moving.tiny", NULL);
    moved_exits exits = {.runtime = test_runtime(NULL)};
    assert_ok(jts_set_exit_hook(exits.runtime, check_exit, &exits));
    tinyvm *vm = load_program(exits.runtime, JTS_TIER_BASELINE, NULL, source);
    int32_t sum;
    assert_vm(vm, tinyvm_call(vm, "sum", &(int32_t){10}, 1, &sum));
    assert_int_equal(sum, 55);
    assert_int_equal(exits.stale, 0);
    assert_int_equal(exits.current, 11);
    finish(vm, exits.runtime);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_entry_is_counted_with_its_caller_until_the_hook_is_cleared),
        cmocka_unit_test(moved_sites_outlive_their_hook_and_call_the_next),
        cmocka_unit_test(exits_name_the_new_address_of_code_that_moved_under_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
