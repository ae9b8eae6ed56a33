/* Walks the stack at every instruction of simulated code, and compares with the calls it made. */
#include "functions.h"

#include "stack/walk.h"

#include <jitscope/sim.h>

enum { CHAIN = 3 };

static struct {
    jts_runtime *runtime;
    test_function chain[CHAIN]; /* each calls the next, and the last calls the host */
    jts_regs at_entry[CHAIN];
    size_t depth;
    bool exact; /* the code is described, so registers can be compared too */
    size_t steps;
    const char *failure;
} run;

static uintptr_t add_one(uintptr_t value)
{
    return value + 1;
}

static bool holds(const test_function *function, jts_addr pc)
{
    return pc - function->code.address < function->code.size;
}

/* With the walk at the function's caller. */
static const char *compare_registers(const jts_walk *walk, const jts_regs *at_entry)
{
    const jts_arch *arch = walk->arch;
    const jts_addr pushed = arch->link == JTS_REG_NONE ? arch->info.word_bytes : 0;
    if (walk->regs.general[arch->sp] != at_entry->general[arch->sp] + pushed)
        return "the caller's sp is wrong";
    for (unsigned reg = 0; reg < arch->general_count; reg++)
        if (run.exact && arch->callee_saved >> reg & 1 &&
            walk->regs.general[reg] != at_entry->general[reg])
            return "a callee-saved register is wrong";
    return NULL;
}

static const char *compare_walk(const jts_regs *regs)
{
    jts_walker walker;
    jts_stack_frame frame;
    jts_walk_from_regs(&walker, run.runtime, regs);
    size_t left = run.depth;
    while (jts_walk_next(&walker, &frame)) {
        if (frame.kind != JTS_FRAME_KIND_GENERATED)
            continue;
        if (!left-- || frame.code.address != run.chain[left].code.address)
            return "a frame is not the true one";
        if (frame.pc !=
            (holds(&run.chain[left], regs->pc) ? regs->pc : run.chain[left].return_site))
            return "a frame's pc is wrong";
        const char *failure = compare_registers((const jts_walk *)&walker, &run.at_entry[left]);
        if (failure)
            return failure;
    }
    return left || jts_walk_stopped(&walker) != JTS_WALK_COMPLETE ? "the walk stopped short" : NULL;
}

static void check_step(const jts_regs *regs, void *user)
{
    (void)user;
    for (size_t i = 0; i < CHAIN; i++) {
        if (regs->pc == run.chain[i].code.address)
            run.at_entry[i] = *regs;
        if (holds(&run.chain[i], regs->pc))
            run.depth = i + 1;
    }
    if (regs->pc == (run.runtime->machine->host_return & ~run.runtime->arch->mode_bits))
        return;
    run.steps++;
    const char *failure = compare_walk(regs);
    if (failure && !run.failure)
        run.failure =
            test_format("%s, at offset %d from function %zu", failure,
                        (int)(regs->pc - run.chain[run.depth - 1].code.address), run.depth - 1);
}

static void step_through_random_chains(bool described)
{
    const jts_isa isa = jts_machine_isa(test_machine());
    run.runtime = test_runtime(NULL);
    run.exact = described;
    run.steps = 0;
    const jts_addr host = test_bind(add_one);
    assert_ok(jts_sim_set_step(test_machine(), check_step, NULL));
    uint64_t seed = 7;
    for (unsigned round = 0; round < 60; round++) {
        jts_addr callee = round % 3 ? test_add_exit_frame(run.runtime, host, 1 + round % 4) : host;
        for (size_t i = CHAIN; i--; callee = run.chain[i].entry) {
            jts_frame frame;
            do
                frame = test_random_frame(isa, &seed);
            while (!described && frame.prologue >= JTS_PROLOGUE_FRAMELESS);
            frame.saved = described ? frame.saved : 0;
            test_function_build(&run.chain[i], isa, frame, test_random(&seed) % 2, callee);
            test_function_load(&run.chain[i]);
            run.chain[i].code.frame = described ? &run.chain[i].frame : NULL;
            assert_ok(jts_code_added(run.runtime, &run.chain[i].code));
        }
        assert_int_equal(test_call(callee, 41), 42);
        if (run.failure)
            fail_with("round %u: %s", round, run.failure);
    }
    assert_true(run.steps > 1000);
    assert_ok(jts_sim_set_step(test_machine(), NULL, NULL));
    assert_ok(jts_runtime_destroy(run.runtime));
}

static void every_instruction_of_prologues_epilogues_and_exit_frames_has_its_callers(void **state)
{
    (void)state;
    step_through_random_chains(true);
}

static void undescribed_frame_pointer_code_has_its_callers_at_every_instruction(void **state)
{
    (void)state;
    step_through_random_chains(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_prologues_epilogues_and_exit_frames_has_its_callers),
        cmocka_unit_test(undescribed_frame_pointer_code_has_its_callers_at_every_instruction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
