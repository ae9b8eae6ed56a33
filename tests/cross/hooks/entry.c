/* Entry hooks and sites, natively and on every guest. */
#include "jit.h"

#include "base/util.h"
#include "hook/hooks.h"

static jts_runtime *runtime;
static hook_log seen;
static jit_function f, g;

static int set_up(void **state)
{
    (void)state;
    runtime = test_runtime("");
    seen = (hook_log){0};
    f = g = (jit_function){0};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    return jts_runtime_destroy(runtime) != JTS_OK;
}

static void every_kind_of_site_reports_the_function_and_its_caller(void **state)
{
    (void)state;
    assert_ok(jts_set_entry_hook(runtime, log_entry, &seen));
    assert_ok(jts_site_switch_all(runtime, true));
    jts_site_options options;
    for (size_t i = 0; jit_variant(i, &options); i++) {
        g = (jit_function){.options = options};
        jit_compile(runtime, &g);
        /* On ARM the caller is in the other instruction set. */
        jts_site_options other;
        f = (jit_function){.callee = g.entry};
        if (i < 24 && jit_variant(24, &other))
            f.options = other;
        jit_compile(runtime, &f);
        seen = (hook_log){0};
        assert_int_equal(jit_call(&f, 3), 5);
        assert_int_equal(seen.entries, 5);
        assert_int_equal(seen.function, g.address);
        assert_int_equal(seen.caller, f.after_call);
        assert_in_range(g.site.size, 1, JTS_SITE_MAX_BYTES);
    }
}

static void hooks_do_not_stack_and_old_sites_call_the_next(void **state)
{
    (void)state;
    jit_compile(runtime, &f);
    assert_int_equal(f.site.size, 0);
    assert_ok(jts_set_entry_hook(runtime, NULL, NULL));
    assert_ok(jts_set_entry_hook(runtime, log_entry, &seen));
    assert_fails(jts_set_entry_hook(runtime, log_entry, NULL), JTS_ERR_BUSY, "already set");
    jit_compile(runtime, &f);
    assert_ok(jts_set_entry_hook(runtime, NULL, NULL));
    assert_int_equal(jit_call(&f, 2), 3);
    assert_int_equal(seen.entries, 0);
    hook_log next = {0};
    assert_ok(jts_set_entry_hook(runtime, log_entry, &next));
    assert_int_equal(jit_call(&f, 2), 3);
    assert_int_equal(next.entries, 3);
    assert_int_equal(seen.entries, 0);
}

static void an_observer_and_the_embedder_both_hear(void **state)
{
    (void)state;
    hook_log observed = {0};
    assert_ok(jts_hooks_observe(runtime, log_entry, log_exit, &observed));
    f.options.patchable = true;
    jit_compile(runtime, &f);
    assert_ok(jts_set_entry_hook(runtime, log_entry, &seen));
    assert_int_equal(jit_call(&f, 1), 2);
    assert_string_equal(observed.events, "(())");
    assert_string_equal(seen.events, "((");
}

/* Skips the addition that follows the caller's call. */
static void divert(uintptr_t function, uintptr_t location, void *user)
{
    (void)user;
    const jts_isa isa = jts_machine_isa(test_machine());
    if (function == g.address)
        jts_word_store(location, jit_word_bytes(), f.after_call + (isa == JTS_ISA_X86 ? 3 : 4));
}

static void writing_to_the_location_diverts_the_return(void **state)
{
    (void)state;
    assert_ok(jts_set_entry_hook(runtime, divert, NULL));
    for (int round = 0; round < 3; round++) {
        if (round == 1)
            assert_ok(jts_set_exit_hook(runtime, log_exit, &seen));
        if (round != 1) {
            jit_compile(runtime, &g);
            f.callee = g.entry;
            jit_compile(runtime, &f);
        }
        assert_int_equal(jit_call(&f, 0), 1);
    }
    assert_int_equal(seen.returns, 4);
}

static void reenter(uintptr_t function, uintptr_t location, void *user)
{
    (void)location, (void)user;
    seen.entries++;
    assert_int_equal(jit_call(&f, 2), 3);
    assert_true(jts_code_lookup(runtime, function, NULL, NULL, 0));
    assert_fails(jts_code_moved(runtime, function, function + 16), JTS_ERR_IN_HOOK, "hook");
    assert_fails(jts_code_removed(runtime, function), JTS_ERR_IN_HOOK, "hook");
}

static void a_hook_runs_hooked_code_and_looks_code_up_but_cannot_move_it(void **state)
{
    (void)state;
    assert_ok(jts_set_entry_hook(runtime, reenter, NULL));
    assert_ok(jts_set_exit_hook(runtime, log_exit, &seen));
    jit_compile(runtime, &f);
    assert_int_equal(jit_call(&f, 1), 2);
    assert_int_equal(seen.entries, 2);
    assert_int_equal(seen.returns, 2);
    assert_ok(jts_code_removed(runtime, f.address));
}

static void patchable_sites_switch_singly_and_all_at_once(void **state)
{
    (void)state;
    jts_site_options options;
    for (size_t i = 0; jit_variant(i, &options); i++) {
        if (!options.patchable || options.save != JTS_SAVE_ARGUMENTS)
            continue;
        g = (jit_function){.options = options};
        jit_compile(runtime, &g);
        f = (jit_function){.options = options, .callee = g.entry};
        jit_compile(runtime, &f);
        seen = (hook_log){0};
        assert_ok(jts_set_entry_hook(runtime, log_entry, &seen));
        assert_ok(jts_set_exit_hook(runtime, log_exit, &seen));
        assert_int_equal(jit_call(&f, 0), 2);
        assert_ok(jts_site_switch(runtime, g.site, g.address, true));
        assert_int_equal(jit_call(&f, 0), 2);
        assert_ok(jts_site_switch_all(runtime, true));
        assert_int_equal(jit_call(&f, 0), 2);
        assert_ok(jts_site_switch_all(runtime, false));
        assert_int_equal(jit_call(&f, 0), 2);
        assert_string_equal(seen.events, "()(())");
        assert_ok(jts_set_entry_hook(runtime, NULL, NULL));
        assert_ok(jts_set_exit_hook(runtime, NULL, NULL));
    }
}

static void swap_sites(uintptr_t function, uintptr_t location, void *user)
{
    (void)user;
    log_entry(function, location, &seen);
    assert_ok(jts_site_switch(runtime, f.site, f.address, false));
    assert_ok(jts_site_switch(runtime, g.site, g.address, true));
}

static void code_patched_from_inside_a_hook_runs_anew(void **state)
{
    (void)state;
    f.options.patchable = g.options.patchable = true;
    jit_compile(runtime, &g);
    f.callee = g.entry;
    jit_compile(runtime, &f);
    assert_ok(jts_set_entry_hook(runtime, swap_sites, NULL));
    assert_int_equal(jit_call(&f, 5), 7);
    assert_ok(jts_site_switch(runtime, f.site, f.address, true));
    assert_int_equal(jit_call(&f, 5), 7);
    assert_int_equal(seen.entries, 2);
    assert_int_equal(seen.function, g.address);
}

/* The stub goes near the first site, which is emitted for an address far from where it runs. */
static void a_site_moves_to_any_distance_from_its_stub_and_keeps_its_state(void **state)
{
    (void)state;
    assert_ok(jts_set_entry_hook(runtime, log_entry, &seen));
    assert_ok(jts_set_exit_hook(runtime, log_exit, &seen));
    const jts_addr far = jit_word_bytes() == 8 ? UINT64_C(0x2000000000) : 0x30000000;
    for (int on = 0; on < 2; on++) {
        assert_ok(jts_site_switch_all(runtime, on));
        f = (jit_function){.options.patchable = true, .address = far};
        jit_assemble(runtime, &f);
        g = (jit_function){.options.patchable = true};
        jit_assemble(runtime, &g);
        memcpy(g.bytes, f.bytes, f.site.size);
        assert_ok(jts_site_relocate(runtime, f.site, g.bytes, g.address));
        assert_ok(jts_machine_write_code(test_machine(), g.address, g.bytes, g.size));
        for (int round = 0; round < 2; round++) {
            seen = (hook_log){0};
            assert_int_equal(jit_call(&g, 1), 2);
            assert_string_equal(seen.events, on != round ? "(())" : "");
            assert_ok(jts_site_switch(runtime, f.site, g.address, !on));
        }
    }
}

static void a_landing_pad_stays_first(void **state)
{
    (void)state;
    static const uint32_t pads[] = {
        [JTS_ISA_ARM64] = 0xd503245f, [JTS_ISA_X86] = 0xfb1e0ff3, [JTS_ISA_X64] = 0xfa1e0ff3};
    const uint32_t pad = pads[jts_machine_isa(test_machine())];
    if (!pad)
        skip_because("ARM has no landing pads");
    f.options = (jts_site_options){.patchable = true, .landing_pad = true};
    jit_compile(runtime, &f);
    assert_int_equal(jts_word_load(f.address, 4), pad);
    assert_ok(jts_site_switch_all(runtime, true));
    assert_int_equal(jts_word_load(f.address, 4), pad);
}

static jts_status emit(jts_site_options options, size_t capacity)
{
    return jts_emit_entry_site(runtime, &options, f.bytes, capacity, 0x10000, &f.site);
}

static void bad_requests_name_their_cause(void **state)
{
    (void)state;
    assert_fails(jts_set_entry_hook(NULL, log_entry, NULL), JTS_ERR_ARGUMENT, "NULL");
    assert_ok(jts_set_entry_hook(runtime, log_entry, &seen));
    assert_fails(emit((jts_site_options){0}, 4), JTS_ERR_TOO_SMALL, "buffer has 4");
    assert_fails(emit((jts_site_options){.convention = 9}, 64), JTS_ERR_ARGUMENT, "convention");
    assert_fails(emit((jts_site_options){.save = 9}, 64), JTS_ERR_ARGUMENT, "jts_save");
    assert_fails(
        emit((jts_site_options){.save = JTS_SAVE_DECLARED, .live_at_exit.vector_bytes = 3}, 64),
        JTS_ERR_ARGUMENT, "vector_bytes");
    assert_fails(jts_emit_entry_site(runtime, NULL, NULL, 64, 0, &f.site), JTS_ERR_ARGUMENT,
                 "NULL");
    assert_fails(jts_emit_exit_site(runtime, NULL, f.bytes, 64, 0, &f.site), JTS_ERR_ARGUMENT,
                 "explicit_exits");
    jit_compile(runtime, &f);
    assert_fails(jts_site_switch(runtime, f.site, f.address, true), JTS_ERR_ARGUMENT, "patchable");
    assert_fails(jts_site_relocate(runtime, (jts_site){5, 99}, f.bytes, 0), JTS_ERR_ARGUMENT,
                 "no such site");
    g.options.patchable = true;
    jit_compile(runtime, &g);
    assert_fails(jts_site_switch(runtime, g.site, f.address, true), JTS_ERR_ARGUMENT,
                 "not that site");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kind_of_site_reports_the_function_and_its_caller),
        TEST(hooks_do_not_stack_and_old_sites_call_the_next),
        TEST(an_observer_and_the_embedder_both_hear),
        TEST(writing_to_the_location_diverts_the_return),
        TEST(a_hook_runs_hooked_code_and_looks_code_up_but_cannot_move_it),
        TEST(patchable_sites_switch_singly_and_all_at_once),
        TEST(code_patched_from_inside_a_hook_runs_anew),
        TEST(a_site_moves_to_any_distance_from_its_stub_and_keeps_its_state),
        TEST(a_landing_pad_stays_first),
        TEST(bad_requests_name_their_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
