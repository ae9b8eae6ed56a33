/* Guest code that goes wrong comes back as an error, and the simulator stays usable. */
#include "snippets.h"

#include "sim/sim.h"

static jts_machine *sim;
static jts_runtime *runtime;

static int start_with(const jts_sim_options *options)
{
    assert_ok(jts_sim_create(jts_machine_isa(test_machine()), options, &sim));
    assert_ok(jts_runtime_create(&(jts_runtime_options){.machine = sim, .ignore_environment = true},
                                 &runtime));
    return 0;
}

static int start(void **state)
{
    (void)state;
    return start_with(&(jts_sim_options){.stack_bytes = 65536});
}

static int start_with_budget(void **state)
{
    (void)state;
    return start_with(&(jts_sim_options){.instruction_budget = 1000});
}

static uintptr_t identity(uintptr_t value)
{
    return value;
}

static jts_addr host_identity(void)
{
    jts_addr address;
    assert_ok(jts_machine_bind(sim, (jts_host_function)identity, "p(p)", &address));
    return address;
}

static int stop(void **state)
{
    (void)state;
    jts_addr result;
    assert_ok(jts_machine_call(sim, snippet_load(sim, snippet_call_plus_one, NULL),
                               (jts_addr[]){6, host_identity()}, 2, &result));
    assert_int_equal(result, 7);
#if UC_API_MAJOR > 2 || UC_API_MINOR >= 1
    assert_int_equal(jts_sim_of(sim)->access_hook, 0); /* it would slow every store */
#endif
    assert_ok(jts_runtime_destroy(runtime));
    jts_sim_destroy(sim);
    return 0;
}

/* Returns the fault's offset in the code. */
static jts_addr run_faulty(snippet versions, jts_addr argument, jts_fault_kind kind,
                           const char *words)
{
    jts_code code = {.name = "culprit"};
    code.address = snippet_load(sim, versions, &code.size);
    assert_ok(jts_code_added(runtime, &code));
    assert_fails(jts_machine_call(sim, code.address, &argument, 1, NULL), JTS_ERR_GUEST, words);
    const jts_fault *fault = jts_sim_fault(sim);
    assert_int_equal(fault->kind, kind);
    assert_string_equal(fault->function, "culprit");
    assert_contains(jts_error_message(),
                    test_format("in culprit at pc %#llx", (long long)fault->regs.pc));
    return fault->regs.pc - code.address;
}

/* Each starts by putting 77 in register 1, in 4 or 5 bytes. */
static void assert_second_instruction(jts_addr offset)
{
    assert_int_equal(offset, sim->arch->link == JTS_REG_NONE ? 5 : 4);
    assert_int_equal(jts_sim_fault(sim)->regs.general[1], 77);
    assert_contains(jts_error_message(), test_format(" %s=4d ", sim->arch->register_names[1]));
}

static void a_bad_load_gives_its_pc_address_and_registers(void **state)
{
    (void)state;
    static snippet load = {"e3a0104d e591000b e3a01000 e12fff1e",
                           "d28009a1 f840b020 d2800001 d65f03c0", "b9 4d 0 0 0 8b 41 0b 31 c9 c3",
                           "ba 4d 0 0 0 8b 42 0b 31 d2 c3"};
    assert_second_instruction(run_faulty(load, 0, JTS_FAULT_MEMORY, "bad memory access to 0x58"));
    assert_int_equal(jts_sim_fault(sim)->address, 88);
}

static void a_bad_instruction_gives_its_pc(void **state)
{
    (void)state;
    static snippet undefined = {"e3a0104d e7f000f0", "d28009a1 00000000", "b9 4d 0 0 0 0f 0b",
                                "ba 4d 0 0 0 0f 0b"};
    assert_second_instruction(run_faulty(undefined, 0, JTS_FAULT_INSTRUCTION, "bad instruction"));
}

static void a_system_call_is_a_fault(void **state)
{
    (void)state;
    static snippet trap = {"ef000000 e12fff1e", "d4000001 d65f03c0", "cd 80 c3", "0f 05 c3"};
    run_faulty(trap, 0, JTS_FAULT_INSTRUCTION, "trap");
}

/* Stores its argument at that address. */
static snippet store = {"e5800000 e12fff1e", "f9000000 d65f03c0", "8b 44 24 04 89 00 c3",
                        "89 3f c3"};

static void require_bad_store(jts_addr address)
{
    run_faulty(store, address, JTS_FAULT_MEMORY, "bad memory access");
    assert_int_equal(jts_sim_fault(sim)->address, address);
}

static void a_store_into_code_is_a_fault(void **state)
{
    (void)state;
    const jts_addr code = snippet_load(sim, snippet_call_plus_one, NULL);
    for (unsigned round = 0; round < 2; round++) {
        assert_ok(jts_machine_call(sim, code, (jts_addr[]){6, host_identity()}, 2, NULL));
        require_bad_store(code);
    }
}

static void data_cannot_be_overrun_run_or_used_once_freed(void **state)
{
    (void)state;
    enum { BYTES = 65536 };
    void *memory;
    assert_ok(jts_machine_alloc_data(sim, BYTES, &memory));
    const jts_addr data = jts_address(memory), code = snippet_load(sim, store, NULL);
    for (unsigned round = 0; round < 2; round++) {
        require_bad_store(data + BYTES + 8);
        assert_ok(jts_machine_call(sim, code, &data, 1, NULL));
        assert_fails(jts_machine_call(sim, data, NULL, 0, NULL), JTS_ERR_GUEST,
                     "bad memory access");
        assert_ok(jts_machine_call(sim, code, &data, 1, NULL));
    }
    jts_machine_free_data(sim, memory, BYTES);
    require_bad_store(data);
}

static void too_many_pieces_of_memory_are_refused(void **state)
{
    (void)state;
    host_identity();
    snippet_load(sim, store, NULL);
    void *memory;
    for (unsigned i = 0; i < 496; i++)
        assert_ok(jts_machine_alloc_data(sim, 1, &memory));
    assert_fails(jts_machine_alloc_data(sim, 1, &memory), JTS_ERR_LIMIT, "at most 500");
    jts_addr code;
    assert_fails(jts_machine_alloc_code(sim, JTS_HEAP_REGION_BYTES, &code), JTS_ERR_LIMIT,
                 "at most 500");
}

static void endless_recursion_overflows_the_stack_only(void **state)
{
    (void)state;
    static snippet recurse = {"e92d4010 ebfffffd", "a9bf7bfd 97ffffff", "e8 fb ff ff ff",
                              "e8 fb ff ff ff"};
    run_faulty(recurse, 0, JTS_FAULT_MEMORY, "bad memory access");
}

static void an_endless_loop_exhausts_the_budget(void **state)
{
    (void)state;
    static snippet loop = {"e3a0104d eafffffe", "d28009a1 14000000", "b9 4d 0 0 0 eb fe",
                           "ba 4d 0 0 0 eb fe"};
    assert_second_instruction(run_faulty(loop, 0, JTS_FAULT_BUDGET, "budget"));
}

static void a_host_call_on_a_misaligned_stack_fails(void **state)
{
    (void)state;
    static snippet misaligned = {"e52de004 e12fff30 e49df004", "d10023ff d63f0000 d65f03c0",
                                 "ff 54 24 04 c3", "ff d7 c3"};
    run_faulty(misaligned, host_identity(), JTS_FAULT_MISALIGNED_STACK, "misaligned stack");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_bad_load_gives_its_pc_address_and_registers, start, stop),
        cmocka_unit_test_setup_teardown(a_bad_load_gives_its_pc_address_and_registers,
                                        start_with_budget, stop),
        cmocka_unit_test_setup_teardown(a_bad_instruction_gives_its_pc, start, stop),
        cmocka_unit_test_setup_teardown(a_system_call_is_a_fault, start, stop),
        cmocka_unit_test_setup_teardown(a_store_into_code_is_a_fault, start, stop),
        cmocka_unit_test_setup_teardown(data_cannot_be_overrun_run_or_used_once_freed, start, stop),
        cmocka_unit_test_setup_teardown(endless_recursion_overflows_the_stack_only, start, stop),
        cmocka_unit_test_setup_teardown(an_endless_loop_exhausts_the_budget, start_with_budget,
                                        stop),
        cmocka_unit_test_setup_teardown(a_host_call_on_a_misaligned_stack_fails, start, stop),
    };
    /* The limit is the same for every guest, and slow to reach. */
    const struct CMUnitTest once[] = {
        cmocka_unit_test_setup_teardown(too_many_pieces_of_memory_are_refused, start, stop)};
    const bool is_arm = jts_machine_isa(test_machine()) == JTS_ISA_ARM;
    return cmocka_run_group_tests(tests, NULL, NULL) +
           (is_arm ? cmocka_run_group_tests(once, NULL, NULL) : 0);
}
