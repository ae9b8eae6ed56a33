/* Exit hooks in code that treats its stack as no C function does. */
#include "jit.h"

#include "arch/arm/encode.h"
#include "arch/arm64/encode.h"
#include "arch/x86/encode.h"

/* A function is a list of these, each the same on every ISA. */
typedef enum op_kind {
    END,
    SITE,
    ENTER, /* builds a frame record */
    LEAVE, /* takes sp back from it */
    POP,   /* undoes ENTER without the frame pointer */
    ADD_SP,
    CALL, /* with sp as the argument */
    JUMP,
    RETURN, /* and pops so many bytes */
    GROW,   /* makes room for so many more bytes of stack arguments */
    /* With a link register: copies it to and from the frame pointer. */
    KEEP_LINK,
    TAKE_LINK
} op_kind;

typedef struct op {
    op_kind kind;
    int64_t value;
} op;

static jts_runtime *runtime;
static hook_log seen;

static void put_x86(const jts_x86 *a, op o)
{
    if (o.kind == ENTER) {
        jts_x86_push(a, JTS_BP);
        jts_x86_mov(a, JTS_BP, JTS_SP);
        jts_x86_alu_imm(a, JTS_X86_SUB, JTS_SP, a->wide ? 0 : 8);
    } else if (o.kind == LEAVE) {
        jts_x86_plain(a, JTS_X86_LEAVE);
    } else if (o.kind == POP) {
        jts_x86_alu_imm(a, JTS_X86_ADD, JTS_SP, a->wide ? 0 : 8);
        jts_x86_pop(a, JTS_BP);
    } else if (o.kind == ADD_SP) {
        jts_x86_alu_imm(a, JTS_X86_ADD, JTS_SP, (int32_t)o.value);
    } else if (o.kind == GROW) {
        jts_x86_pop(a, JTS_AX);
        jts_x86_alu_imm(a, JTS_X86_SUB, JTS_SP, (int32_t)o.value);
        jts_x86_push(a, JTS_AX);
    } else if (o.kind == RETURN) {
        jts_put_int(a->out, (uint64_t)o.value << 8 | 0xc2, 3);
    } else {
        jts_x86_mov_imm(a, JTS_AX, (uint64_t)o.value);
        if (o.kind == CALL && a->wide)
            jts_x86_mov(a, JTS_DI, JTS_SP);
        else if (o.kind == CALL)
            jts_x86_store(a, JTS_SP, 0, JTS_SP);
        (o.kind == CALL ? jts_x86_call_register : jts_x86_jmp_register)(a, JTS_AX);
    }
}

static void put_arm64(jts_writer *out, op o)
{
    enum { FP = JTS_ARM64_FP, LR = JTS_ARM64_LR, SP = JTS_ARM64_SP };
    if (o.kind == ENTER) {
        jts_arm64_stp(out, FP, LR, SP, -16, JTS_ARM64_PRE_INDEX);
        jts_arm64_mov(out, FP, SP);
    } else if (o.kind == LEAVE || o.kind == POP) {
        jts_arm64_mov(out, SP, o.kind == LEAVE ? FP : SP);
        jts_arm64_ldp(out, FP, LR, SP, 16, JTS_ARM64_POST_INDEX);
    } else if (o.kind == ADD_SP || o.kind == GROW) {
        jts_arm64_add_imm(out, SP, SP, (int32_t)(o.kind == GROW ? -o.value : o.value));
    } else if (o.kind == RETURN) {
        jts_arm64_add_imm(out, SP, SP, (int32_t)o.value);
        jts_arm64_ret(out);
    } else if (o.kind >= KEEP_LINK) {
        jts_arm64_mov(out, o.kind == KEEP_LINK ? FP : LR, o.kind == KEEP_LINK ? LR : FP);
    } else {
        jts_arm64_mov(out, 0, SP);
        jts_arm64_mov_imm(out, JTS_ARM64_IP0, (uint64_t)o.value);
        (o.kind == CALL ? jts_arm64_blr : jts_arm64_br)(out, JTS_ARM64_IP0);
    }
}

static void put_arm(const jts_arm *a, op o)
{
    enum { FP = JTS_ARM_FP, LR = JTS_ARM_LR, SP = JTS_ARM_SP };
    if (o.kind == ENTER) {
        jts_arm_push(a, 1 << FP | 1 << LR);
        jts_arm_mov(a, FP, SP);
    } else if (o.kind == LEAVE || o.kind == POP) {
        jts_arm_mov(a, SP, o.kind == LEAVE ? FP : SP);
        jts_arm_pop(a, 1 << FP | 1 << LR);
    } else if (o.kind == ADD_SP || o.kind == GROW) {
        jts_arm_add_imm(a, SP, SP, (int32_t)(o.kind == GROW ? -o.value : o.value));
    } else if (o.kind == RETURN) {
        jts_arm_add_imm(a, SP, SP, (int32_t)o.value);
        jts_arm_bx(a, LR);
    } else if (o.kind >= KEEP_LINK) {
        jts_arm_mov(a, o.kind == KEEP_LINK ? FP : LR, o.kind == KEEP_LINK ? LR : FP);
    } else {
        jts_arm_mov(a, 0, SP);
        jts_arm_mov_imm(a, JTS_ARM_IP, (uint32_t)o.value);
        (o.kind == CALL ? jts_arm_blx : jts_arm_bx)(a, JTS_ARM_IP);
    }
}

static int64_t compile(const op *ops)
{
    const jts_isa isa = jts_machine_isa(test_machine());
    uint8_t bytes[JIT_BYTES];
    jts_writer out = jts_writer_over(bytes, sizeof bytes);
    jts_code code = {.name = "private"};
    assert_ok(jts_machine_alloc_code(test_machine(), sizeof bytes, &code.address));
    for (; ops->kind != END; ops++) {
        if (ops->kind == SITE) {
            assert_ok(jts_emit_entry_site(runtime, NULL, bytes, sizeof bytes, code.address,
                                          &code.entry_site));
            out.size = code.entry_site.size;
        } else if (isa == JTS_ISA_ARM) {
            put_arm(&(jts_arm){&out, false}, *ops);
        } else if (isa == JTS_ISA_ARM64) {
            put_arm64(&out, *ops);
        } else {
            put_x86(&(jts_x86){&out, isa == JTS_ISA_X64}, *ops);
        }
    }
    code.size = out.size;
    assert_ok(jts_machine_write_code(test_machine(), code.address, bytes, out.size));
    assert_ok(jts_code_added(runtime, &code));
    return (int64_t)code.address;
}

#define FUNCTION(...) compile((const op[]){__VA_ARGS__, {END}})

static void expect_events(int64_t function, const char *events)
{
    assert_ok(jts_machine_call(test_machine(), (jts_addr)function, NULL, 0, NULL));
    assert_string_equal(seen.events, events);
    assert_int_equal(seen.function, function);
}

static void a_function_pops_its_own_arguments(void **state)
{
    (void)state;
    const int64_t leaf = FUNCTION({SITE}, {RETURN, 32});
    const int64_t tail = FUNCTION({SITE}, {JUMP, leaf});
    const int64_t middle =
        FUNCTION({SITE}, {ENTER}, {ADD_SP, -32}, {CALL, tail}, {LEAVE}, {RETURN, 16});
    expect_events(
        FUNCTION({SITE}, {ENTER}, {ADD_SP, -32}, {CALL, middle}, {CALL, middle}, {LEAVE}, {RETURN}),
        "((()())(()()))");
}

static void a_tail_call_with_more_arguments_shows_the_true_caller(void **state)
{
    (void)state;
    const int64_t leaf = FUNCTION({SITE}, {RETURN, 32});
    const int64_t tail = FUNCTION({SITE}, {GROW, 32}, {JUMP, leaf});
    const int64_t plain = FUNCTION({SITE}, {RETURN});
    const int64_t deep = FUNCTION({SITE}, {ENTER}, {CALL, plain}, {POP}, {RETURN});
    /* After a deeper call, x64 would take its short path. */
    const int64_t outer = FUNCTION({SITE}, {ENTER}, {CALL, deep}, {CALL, tail}, {POP}, {RETURN});
    expect_events(outer, "((())()())");
    assert_in_range(seen.caller, outer, outer + JIT_BYTES - 1);
}

static uintptr_t close_every_call(uintptr_t unused)
{
    (void)unused;
    jts_calls_unwind(runtime, UINT64_MAX);
    return 0;
}

/* As a suspended coroutine's are. */
static void calls_that_were_closed_still_pop_tail_call_and_return(void **state)
{
    (void)state;
    const int64_t closes = (int64_t)jit_bind(close_every_call);
    const int64_t leaf = FUNCTION({SITE}, {RETURN, 32});
    const int64_t grows =
        FUNCTION({SITE}, {ENTER}, {CALL, closes}, {POP}, {GROW, 32}, {JUMP, leaf});
    const int64_t pops = FUNCTION({SITE}, {ENTER}, {CALL, grows}, {POP}, {RETURN, 16});
    const int64_t outer = FUNCTION({SITE}, {ENTER}, {ADD_SP, -16}, {CALL, pops}, {POP}, {RETURN});
    assert_ok(jts_machine_call(test_machine(), (jts_addr)outer, NULL, 0, NULL));
    assert_string_equal(seen.events, "(((!!!()");
    assert_in_range(seen.caller, pops, pops + JIT_BYTES - 1);
}

/* The jump skips calls whose positions the later return pops past, or ends at. */
static void what_a_jump_skipped_is_not_taken_for_a_function_that_pops(void **state)
{
    (void)state;
    const int64_t leaf = FUNCTION({SITE}, {RETURN, 32});
    const int64_t outer = FUNCTION({SITE}, {ENTER}, {ADD_SP, -32}, {CALL, leaf}, {POP}, {RETURN});
    const int64_t jumps_back = FUNCTION(
        {SITE}, {ADD_SP, jts_machine_isa(test_machine()) >= JTS_ISA_X86 ? jit_word_bytes() : 0},
        {POP}, {RETURN});
    const int64_t skips = FUNCTION({SITE}, {ENTER}, {CALL, jumps_back});
    expect_events(
        FUNCTION({SITE}, {ENTER}, {CALL, outer}, {CALL, skips}, {CALL, outer}, {POP}, {RETURN}),
        "((())((!)(()))");
}

static void a_function_calls_without_moving_the_stack_pointer(void **state)
{
    (void)state;
    if (jts_machine_isa(test_machine()) >= JTS_ISA_X86)
        skip_because("a call on x86 always moves it");
    const int64_t leaf = FUNCTION({SITE}, {RETURN});
    const int64_t middle = FUNCTION({SITE}, {KEEP_LINK}, {CALL, leaf}, {TAKE_LINK}, {RETURN});
    expect_events(FUNCTION({SITE}, {ENTER}, {CALL, middle}, {POP}, {RETURN}), "((()))");
}

enum { MOVED_BYTES = 128, MOVED_BY = 256 };

static jts_calls *suspended, *idle;

/* The sanitizer's marks from dead frames still lie on that memory. */
__attribute__((no_sanitize_address)) static uintptr_t move_stack(uintptr_t sp)
{
    volatile char *stack = (volatile char *)sp;
    for (size_t i = 0; i < MOVED_BYTES; i++) {
        stack[MOVED_BY + i] = stack[i];
        stack[i] = 0;
    }
    if (suspended)
        assert_ok(jts_calls_switch(suspended, idle));
    jts_calls_moved(runtime, suspended, sp, sp + MOVED_BY, MOVED_BYTES);
    if (suspended)
        assert_ok(jts_calls_switch(idle, suspended));
    return 0;
}

/* The outermost function leaves room for the copy, and its frame pointer takes sp back. */
static void a_running_stack_is_moved(void **state)
{
    (void)state;
    const int64_t inner = FUNCTION({SITE}, {ENTER}, {CALL, (int64_t)jit_bind(move_stack)},
                                   {ADD_SP, MOVED_BY}, {POP}, {RETURN});
    const int64_t middle = FUNCTION({SITE}, {ENTER}, {CALL, inner}, {POP}, {RETURN});
    expect_events(
        FUNCTION({SITE}, {ENTER}, {ADD_SP, -2 * MOVED_BY}, {CALL, middle}, {LEAVE}, {RETURN}),
        "((()))");
}

static void a_suspended_stack_is_moved(void **state)
{
    assert_ok(jts_calls_create(runtime, &suspended));
    assert_ok(jts_calls_create(runtime, &idle));
    a_running_stack_is_moved(state);
    jts_calls_destroy(suspended);
    jts_calls_destroy(idle);
    suspended = NULL;
}

static int set_up(void **state)
{
    (void)state;
    runtime = logging_runtime(&seen);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    return jts_runtime_destroy(runtime) != JTS_OK;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_function_pops_its_own_arguments),
        TEST(a_tail_call_with_more_arguments_shows_the_true_caller),
        TEST(calls_that_were_closed_still_pop_tail_call_and_return),
        TEST(what_a_jump_skipped_is_not_taken_for_a_function_that_pops),
        TEST(a_function_calls_without_moving_the_stack_pointer),
        TEST(a_running_stack_is_moved),
        TEST(a_suspended_stack_is_moved)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
