#include "hook/side_stack.h"

#include "base/error.h"
#include "hook/hooks.h"
#include "os/side_stack.h"
#include "os/system.h"

/* Powers of two, for the search in DWARF. */
enum {
    SIDE_STACK_NARROW_CALLS = 1 << 18,
    SIDE_STACK_NATIVE_CALLS = sizeof(void *) == 8 ? 1 << 21 : SIDE_STACK_NARROW_CALLS
};

static jts_side_stack *_Atomic side_stacks;
static pthread_key_t side_stack_key;
static void (*_Atomic side_stack_abandon)(void);

static size_t side_stack_bytes(size_t calls)
{
    return sizeof(jts_side_stack) + calls * sizeof(jts_call);
}

/* It keeps its first page, which has the link. */
static void side_stack_release(jts_side_stack *stack)
{
    const size_t page = jts_os_page_size();
    for (jts_call *call = stack->calls + 1; jts_call_get(&call->position); call++)
        jts_call_set(&call->position, 0);
    jts_os_discard((char *)stack + page, side_stack_bytes(SIDE_STACK_NATIVE_CALLS) - page);
    stack->claimed = false;
}

static void side_stack_thread_ended(void *stack)
{
    side_stack_abandon();
    jts_native_block.hook = (jts_hook_thread){0};
    side_stack_release(stack);
}

static bool side_stack_has_key;

static void side_stack_create_key(void)
{
    side_stack_has_key = pthread_key_create(&side_stack_key, side_stack_thread_ended) == 0;
}

jts_status jts_side_stacks_prepare(void (*abandon)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    side_stack_abandon = abandon;
    pthread_once(&once, side_stack_create_key);
    return side_stack_has_key ? JTS_OK
                              : JTS_FAIL(JTS_ERR_LIMIT, "the process has no thread key to spare");
}

static jts_side_stack *side_stack_new(jts_machine *machine, size_t calls)
{
    jts_side_stack *stack = machine->ops->alloc_data(machine, side_stack_bytes(calls));
    if (stack) {
        stack->claimed = true;
        jts_call_set(&stack->calls[0].position, UINT64_MAX);
    }
    return stack;
}

static jts_side_stack *side_stack_claim_native(jts_machine *machine)
{
    jts_side_stack *stack = side_stacks;
    while (stack && atomic_exchange(&stack->claimed, true))
        stack = stack->next;
    if (!stack) {
        stack = side_stack_new(machine, SIDE_STACK_NATIVE_CALLS);
        if (!stack)
            return NULL;
        stack->next = side_stacks;
        while (!atomic_compare_exchange_weak(&side_stacks, &stack->next, stack))
            ;
    }
    if (pthread_setspecific(side_stack_key, stack) == 0)
        return stack;
    stack->claimed = false;
    return NULL;
}

bool jts_side_stack_claim(jts_machine *machine)
{
    jts_hook_thread *thread = &jts_machine_block(machine)->hook;
    if (thread->side_stack)
        return true;
    const size_t calls = machine->guest ? SIDE_STACK_NARROW_CALLS : SIDE_STACK_NATIVE_CALLS;
    jts_side_stack *stack =
        machine->guest ? side_stack_new(machine, calls) : side_stack_claim_native(machine);
    if (!stack)
        return false;
    thread->top = jts_address(stack->calls);
    thread->limit = jts_address(stack->calls + calls - 2);
    atomic_signal_fence(memory_order_seq_cst);
    thread->side_stack = jts_address(stack);
    return true;
}

jts_side_stack *jts_side_stacks(const jts_machine *machine)
{
    return machine->guest ? jts_pointer(machine->guest_block->hook.side_stack) : side_stacks;
}

void jts_side_stacks_forked(void)
{
    for (jts_side_stack *stack = side_stacks; stack; stack = stack->next)
        if (stack->claimed && jts_address(stack) != jts_native_block.hook.side_stack)
            side_stack_release(stack);
}

enum {
    SIDE_OP_ADDR = 0x03,
    SIDE_OP_DEREF = 0x06,
    SIDE_OP_CONSTU = 0x10,
    SIDE_OP_DUP = 0x12,
    SIDE_OP_DROP,
    SIDE_OP_OVER,
    SIDE_OP_PICK,
    SIDE_OP_SWAP,
    SIDE_OP_ROT,
    SIDE_OP_MINUS = 0x1c,
    SIDE_OP_MUL = 0x1e,
    SIDE_OP_PLUS = 0x22,
    SIDE_OP_PLUS_UCONST,
    SIDE_OP_SHR = 0x25,
    SIDE_OP_BRA = 0x28,
    SIDE_OP_EQ,
    SIDE_OP_GE,
    SIDE_OP_GT,
    SIDE_OP_SKIP = 0x2f,
    SIDE_OP_LIT = 0x30
};

#define SIDE_OPS(out, ...)                                                                         \
    jts_put(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static size_t side_op_branch(jts_writer *out, uint8_t op)
{
    SIDE_OPS(out, op, 0, 0);
    return out->size;
}

static void side_op_link(jts_writer *out, size_t branch, size_t target)
{
    jts_patch_int(out, branch - 2, target - branch, 2);
}

/* position stack -> position stack call: the last call at or above the position. Positions descend
 * and then are zero. They are halved, since DWARF compares signed numbers. */
static void side_op_search(jts_writer *out)
{
    SIDE_OPS(out, SIDE_OP_DUP, SIDE_OP_PLUS_UCONST, offsetof(jts_side_stack, calls),
             SIDE_OP_CONSTU);
    jts_put_uleb(out, SIDE_STACK_NATIVE_CALLS / 2 * sizeof(jts_call));
    const size_t halve = out->size;
    /* position stack call step -> position stack call step advances */
    SIDE_OPS(out, SIDE_OP_OVER, SIDE_OP_OVER, SIDE_OP_PLUS, SIDE_OP_DEREF, SIDE_OP_LIT + 1,
             SIDE_OP_SHR, SIDE_OP_PICK, 4, SIDE_OP_LIT + 1, SIDE_OP_SHR, SIDE_OP_GE);
    /* call += step * advances; step /= 2 */
    SIDE_OPS(out, SIDE_OP_OVER, SIDE_OP_MUL, SIDE_OP_SWAP, SIDE_OP_ROT, SIDE_OP_PLUS, SIDE_OP_SWAP,
             SIDE_OP_LIT + 1, SIDE_OP_SHR);
    SIDE_OPS(out, SIDE_OP_DUP, SIDE_OP_LIT + sizeof(jts_call) - 1, SIDE_OP_GT);
    side_op_link(out, side_op_branch(out, SIDE_OP_BRA), halve);
    SIDE_OPS(out, SIDE_OP_DROP);
}

/* An expression cannot tell which thread it is on, but only one side stack holds the position. */
void jts_hooks_put_resolve_expression(const jts_runtime *runtime, jts_writer *out)
{
    (void)runtime;
    _Static_assert(offsetof(jts_side_stack, next) == 0 && offsetof(jts_call, position) == 0,
                   "both are read with no offset");
    /* libgcc cannot pick the bottom of its stack, so it works on a copy of the position. */
    SIDE_OPS(out, SIDE_OP_LIT + JTS_THUNK_KEY, SIDE_OP_MINUS, SIDE_OP_DUP, SIDE_OP_ADDR);
    jts_put_int(out, jts_address(&side_stacks), sizeof(void *));
    const size_t next_stack = out->size;
    SIDE_OPS(out, SIDE_OP_DEREF, SIDE_OP_DUP);
    const size_t more = side_op_branch(out, SIDE_OP_BRA);
    SIDE_OPS(out, SIDE_OP_DROP, SIDE_OP_DROP);
    const size_t not_found = side_op_branch(out, SIDE_OP_SKIP);
    side_op_link(out, more, out->size);
    side_op_search(out);
    SIDE_OPS(out, SIDE_OP_DUP, SIDE_OP_DEREF, SIDE_OP_PICK, 3, SIDE_OP_EQ);
    const size_t found = side_op_branch(out, SIDE_OP_BRA);
    SIDE_OPS(out, SIDE_OP_DROP);
    side_op_link(out, side_op_branch(out, SIDE_OP_SKIP), next_stack);
    side_op_link(out, found, out->size);
    SIDE_OPS(out, SIDE_OP_PLUS_UCONST, offsetof(jts_call, return_address), SIDE_OP_ROT,
             SIDE_OP_DROP, SIDE_OP_DROP, SIDE_OP_SWAP, SIDE_OP_DROP);
    side_op_link(out, not_found, out->size);
}
