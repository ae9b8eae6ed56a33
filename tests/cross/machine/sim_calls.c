/* Calls between a simulated guest and its host. */
#include "snippets.h"

#include "machine/machine.h"

#include <jitscope/sim.h>

#include <errno.h>

static jts_addr bind(jts_host_function function, const char *signature)
{
    jts_addr address;
    assert_ok(jts_machine_bind(test_machine(), function, signature, &address));
    return address;
}

static jts_status call_plus_one(jts_addr argument, jts_host_function function, jts_addr *result)
{
    static jts_addr code;
    code = code ? code : snippet_load(test_machine(), snippet_call_plus_one, NULL);
    const jts_addr args[] = {argument, bind(function, "p(p)")};
    return jts_machine_call(test_machine(), code, args, 2, result);
}

static jts_status deepest_status;

static uintptr_t descend(uintptr_t levels)
{
    jts_addr result = 0;
    const jts_status status =
        levels ? call_plus_one(levels - 1, (jts_host_function)descend, &result) : JTS_OK;
    if (status != JTS_OK)
        deepest_status = status;
    return (uintptr_t)result;
}

static void calls_nest_fifty_deep_and_stop_at_the_limit(void **state)
{
    (void)state;
    assert_int_equal(descend(50), 50);
    assert_int_equal(deepest_status, JTS_OK);
    assert_int_equal(descend(100), 60);
    assert_int_equal(deepest_status, JTS_ERR_LIMIT);
}

static uintptr_t survive_a_fault(uintptr_t value)
{
    assert_int_equal(jts_machine_call(test_machine(), 0x1000, NULL, 0, NULL), JTS_ERR_GUEST);
    return value;
}

static void an_outer_call_goes_on_after_a_nested_fault(void **state)
{
    (void)state;
    jts_addr result;
    assert_ok(call_plus_one(41, (jts_host_function)survive_a_fault, &result));
    assert_int_equal(result, 42);
}

static uintptr_t abort_at_the_bottom(uintptr_t levels)
{
    if (levels)
        assert_int_equal(call_plus_one(levels - 1, (jts_host_function)abort_at_the_bottom, NULL),
                         JTS_ERR_GUEST);
    else
        jts_sim_abort(test_machine());
    return 0;
}

static void abort_fails_every_call_in_progress(void **state)
{
    (void)state;
    abort_at_the_bottom(3);
    assert_int_equal(jts_sim_fault(test_machine())->kind, JTS_FAULT_ABORTED);
    assert_int_equal(descend(3), 3);
}

static jts_addr patched;

static uintptr_t patch_and_run(uintptr_t value)
{
    uint8_t code[16];
    assert_ok(jts_machine_write_code(test_machine(), patched, code,
                                     snippet_constant(code, (unsigned)value)));
    return (uintptr_t)snippet_call(patched);
}

static void code_patched_from_a_host_call_runs_new(void **state)
{
    (void)state;
    patched = snippet_load_constant(1);
    assert_int_equal(snippet_call(patched), 1);
    jts_addr result;
    assert_ok(call_plus_one(7, (jts_host_function)patch_and_run, &result));
    assert_int_equal(result, 8);
    assert_int_equal(snippet_call(patched), 7);
}

static uintptr_t bump_errno(uintptr_t value)
{
    errno += 1;
    return value;
}

static void errno_passes_through_the_guest(void **state)
{
    (void)state;
    const jts_addr function = bind((jts_host_function)bump_errno, "p(p)");
    errno = 30;
    assert_ok(jts_machine_call(test_machine(), function, &function, 1, NULL));
    assert_int_equal(errno, 31);
}

static void the_guest_reaches_its_thread_pointer(void **state)
{
    (void)state;
    static snippet thread_pointer = {"ee1d0f70 e12fff1e", "d53bd040 d65f03c0", "65 a1 0 0 0 0 c3",
                                     "64 48 8b 04 25 0 0 0 0 c3"};
    jts_machine *sim = test_machine();
    assert_int_equal(snippet_call(snippet_load(sim, thread_pointer, NULL)) +
                         (jts_addr)sim->block_offset,
                     jts_address(jts_machine_block(sim)));
}

static void keep_last_regs(const jts_regs *regs, void *last)
{
    *(jts_regs *)last = *regs;
}

static void nothing(void)
{
}

static void a_trampoline_scrambles_exactly_the_volatile_registers(void **state)
{
    (void)state;
    jts_machine *sim;
    assert_ok(jts_sim_create(jts_machine_isa(test_machine()), NULL, &sim));
    jts_addr function;
    jts_regs last;
    assert_ok(jts_machine_bind(sim, nothing, "v()", &function));
    assert_ok(jts_sim_set_step(sim, keep_last_regs, &last));
    /* Twice, since the x64 caller reloads a register with what it had before the call. */
    for (unsigned round = 0; round < 2; round++)
        assert_ok(jts_machine_call(sim, snippet_load(sim, snippet_call_plus_one, NULL),
                                   (jts_addr[]){0, function}, 2, NULL));
    const jts_arch *arch = sim->arch;
    for (unsigned reg = 0; reg < arch->general_count; reg++)
        if (reg != arch->sp && reg != arch->link)
            assert_int_equal(last.general[reg] == 0, arch->callee_saved >> reg & 1);
    jts_sim_destroy(sim);
}

static void count_step(const jts_regs *regs, void *count)
{
    (void)regs;
    ++*(unsigned *)count;
}

static void stepping_sees_code_that_has_run_before(void **state)
{
    (void)state;
    const jts_addr function = snippet_load_constant(5);
    unsigned steps = 0;
    snippet_call(function);
    assert_ok(jts_sim_set_step(test_machine(), count_step, &steps));
    snippet_call(function);
    assert_int_equal(steps, 2);
    assert_int_equal(descend(5), 5);
    assert_ok(jts_sim_set_step(test_machine(), NULL, NULL));
    steps = 0;
    assert_int_equal(descend(5), 5);
    assert_int_equal(steps, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_nest_fifty_deep_and_stop_at_the_limit),
        cmocka_unit_test(an_outer_call_goes_on_after_a_nested_fault),
        cmocka_unit_test(abort_fails_every_call_in_progress),
        cmocka_unit_test(code_patched_from_a_host_call_runs_new),
        cmocka_unit_test(errno_passes_through_the_guest),
        cmocka_unit_test(the_guest_reaches_its_thread_pointer),
        cmocka_unit_test(a_trampoline_scrambles_exactly_the_volatile_registers),
        cmocka_unit_test(stepping_sees_code_that_has_run_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
