/* At every guest instruction, the walk equals the true call stack.
 *
 * The truth comes from watching the program counter alone, and never from the stack: a function's
 * first byte opens a frame, its last instruction closes it, and a frame that has called another
 * resumes one instruction after the call.
 */
#include "fixture.h"

#include <jitscope/sim.h>

enum { MAX_CODES = 64, MAX_DEPTH = 32, TEXT_BYTES = 1024 };

static const char program[] =
    "fn leaf(x) { return x * x; }\n"
    "fn wide(a, b, c, d) {\n"
    "    let e = a + b; let f = c * d; let g = e - f; let h = leaf(g);\n"
    "    return a + b + c + d + e + f + g + h;\n"
    "}\n"
    "fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }\n"
    "fn deep(n) {\n"
    "    if n == 0 { collect(); return wide(1, 2, 3, 4); }\n"
    "    if n == 3 { probe(0); }\n"
    "    if n & 1 { return apply(deep, n - 1) + 1; }\n"
    "    return deep(n - 1) + 1;\n"
    "}\n"
    "fn main() {\n"
    "    let sum = 0; let i = 0;\n"
    "    while i < 2 { sum = sum + leaf(i + 7) % 10; i = i + 1; }\n"
    "    return sum + fib(4) + deep(4);\n"
    "}\n";
enum { RESULT = 13 + 3 + 4 + 97, CALLS = 1 + 2 + 9 + 5 + 2 };

/* tinyvm has one call instruction on each ISA, and ends each function with its one return. */
static const struct isa_facts {
    const char *call;
    unsigned call_bytes, return_bytes;
} facts[] = {
    [JTS_ISA_ARM] = {"\x3c\xff\x2f\xe1", 4, 4},   /* blx ip */
    [JTS_ISA_ARM64] = {"\x00\x02\x3f\xd6", 4, 4}, /* blr x16 */
    [JTS_ISA_X86] = {"\xff\xd1", 2, 1},           /* call ecx */
    [JTS_ISA_X64] = {"\x41\xff\xd3", 3, 1},       /* call r11 */
};

typedef struct known_code {
    jts_addr address;
    size_t size; /* 0 unless it is a live tinyvm function */
} known_code;

typedef struct true_frame {
    uint64_t code;
    bool from_c;
    jts_addr resume; /* an offset, while it is calling; otherwise 0 */
} true_frame;

typedef struct tracker {
    jts_runtime *runtime;
    known_code codes[MAX_CODES]; /* by id */
    true_frame frames[MAX_DEPTH];
    unsigned depth;
    bool calling; /* the last instruction was a call */
    unsigned calls, steps, stub_steps;
    char mismatch[3 * TEXT_BYTES];
} tracker;

static void follow_code(const jts_code_event *event, void *user)
{
    tracker *t = user;
    require(event->id < MAX_CODES);
    bool live = event->type != JTS_EVENT_REMOVED && event->code->kind == JTS_CODE_FUNCTION;
    t->codes[event->id] = (known_code){event->code->address, live ? event->code->size : 0};
}

static uint64_t function_at(const tracker *t, jts_addr pc)
{
    for (uint64_t id = 1; id < MAX_CODES; id++)
        if (pc - t->codes[id].address < t->codes[id].size)
            return id;
    return 0;
}

/* Both stacks become text, innermost first: a code id and an offset for each frame, and C for a
 * call from C. */
static char *append_frame(char *text, uint64_t code, jts_addr offset)
{
    return text + sprintf(text, "%u+%u ", (unsigned)code, (unsigned)offset);
}

static void write_truth(const tracker *t, jts_addr pc, char *text)
{
    *text = '\0';
    for (unsigned i = t->depth; i-- > 0;) {
        const true_frame *frame = &t->frames[i];
        if (i == t->depth - 1 && function_at(t, pc))
            text = append_frame(text, frame->code, pc - t->codes[frame->code].address);
        else if (frame->resume)
            text = append_frame(text, frame->code, frame->resume);
        else
            continue; /* its site has jumped to the hook's stub, which runs in its place */
        text = stpcpy(text, frame->from_c ? "C " : "");
    }
}

static void write_walk(const tracker *t, const jts_regs *regs, char *text)
{
    jts_walker walker;
    jts_stack_frame frame;
    uintptr_t slot = 0;
    *text = '\0';
    jts_walk_from_regs(&walker, t->runtime, regs);
    for (unsigned count = 0; count < MAX_DEPTH && jts_walk_next(&walker, &frame); count++) {
        if (frame.kind == JTS_FRAME_KIND_ENTRY)
            text = stpcpy(text, "C ");
        if (frame.kind == JTS_FRAME_KIND_GENERATED) {
            text = stpcpy(text, slot && read_word(slot) != frame.pc ? "(wrong slot) " : "");
            text = append_frame(text, frame.code.id, frame.pc - frame.code.address);
        }
        slot = frame.return_addr_location;
    }
    if (jts_walk_stopped(&walker) != JTS_WALK_COMPLETE)
        sprintf(text, "(stopped: %d)", jts_walk_stopped(&walker));
}

static void compare(tracker *t, const jts_regs *regs)
{
    char truth[TEXT_BYTES], walked[TEXT_BYTES];
    write_truth(t, regs->pc, truth);
    write_walk(t, regs, walked);
    if (strcmp(truth, walked) == 0)
        return;
    char name[64] = "no code";
    jts_code_info code = {0};
    jts_code_lookup(t->runtime, regs->pc, &code, name, sizeof name);
    sprintf(t->mismatch, "step %u, in %s+%u:\n  true   %s\n  walked %s", t->steps, name,
            (unsigned)(regs->pc - code.address), truth, walked);
    jts_sim_abort(test_machine());
}

static void on_step(const jts_regs *regs, void *user)
{
    tracker *t = user;
    const struct isa_facts *isa = &facts[tested_isa()->isa];
    uint64_t code = function_at(t, regs->pc);
    jts_addr offset = regs->pc - t->codes[code].address;
    if (*t->mismatch)
        return;
    if (code && offset == 0) {
        t->frames[t->depth++] = (true_frame){.code = code, .from_c = !t->calling};
        t->calls++;
    }
    t->steps++;
    t->stub_steps += !code;
    compare(t, regs);

    t->calling = code && memcmp((void *)(uintptr_t)regs->pc, isa->call, isa->call_bytes) == 0;
    if (code)
        t->frames[t->depth - 1].resume = t->calling ? offset + isa->call_bytes : 0;
    if (code && offset == t->codes[code].size - isa->return_bytes)
        t->depth--;
}

static jts_tier other_tier;

/* Mixes the tiers on one stack. */
static int32_t change_tier(tinyvm *vm, int32_t first, int32_t second)
{
    return tinyvm_compile(vm, "deep", other_tier);
}

static void step_through(hook_mode mode)
{
    for (size_t i = 0; i < COUNT(both_tiers); i++) {
        hook_counts counts;
        tracker t = {.runtime = counting_runtime(mode, &counts)};
        assert_ok(jts_listener_add(t.runtime, follow_code, &t, true));
        other_tier = both_tiers[!i];
        tinyvm *vm = load_program(t.runtime, both_tiers[i], change_tier, program);

        int32_t result;
        assert_ok(jts_sim_set_step(test_machine(), on_step, &t));
        bool ran = tinyvm_call(vm, "main", NULL, 0, &result);
        assert_ok(jts_sim_set_step(test_machine(), NULL, NULL));
        if (*t.mismatch)
            fail_with("tier %d, %s", both_tiers[i], t.mismatch);
        assert_vm(vm, ran);
        assert_int_equal(result, RESULT);
        assert_int_equal(t.calls, CALLS);
        assert_int_equal(t.depth, 0);
        assert_true(t.stub_steps > (mode == HOOKS_OFF ? 0 : 5 * CALLS));
        assert_hooked_calls(mode, &counts, CALLS);
        finish(vm, t.runtime);
    }
}

static void every_instruction_walks_true_without_hooks(void **state)
{
    step_through(HOOKS_OFF);
}

static void every_instruction_walks_true_with_an_entry_hook(void **state)
{
    step_through(HOOKS_ENTRY);
}

static void every_instruction_walks_true_with_entry_and_exit_hooks(void **state)
{
    step_through(HOOKS_ENTRY_AND_EXIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_walks_true_without_hooks),
        cmocka_unit_test(every_instruction_walks_true_with_an_entry_hook),
        cmocka_unit_test(every_instruction_walks_true_with_entry_and_exit_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
