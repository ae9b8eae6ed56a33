#include "hook/side_stack.h"

#include "base/error.h"
#include "os/side_stack.h"
#include "os/system.h"

jts_side_stack *_Atomic jts_native_side_stacks;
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
    jts_os_discard((char *)stack + page, side_stack_bytes(JTS_SIDE_STACK_NATIVE_CALLS) - page);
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
    jts_side_stack *stack = jts_native_side_stacks;
    while (stack && atomic_exchange(&stack->claimed, true))
        stack = stack->next;
    if (!stack) {
        stack = side_stack_new(machine, JTS_SIDE_STACK_NATIVE_CALLS);
        if (!stack)
            return NULL;
        stack->next = jts_native_side_stacks;
        while (!atomic_compare_exchange_weak(&jts_native_side_stacks, &stack->next, stack))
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
    const size_t calls = machine->guest ? JTS_SIDE_STACK_NARROW_CALLS : JTS_SIDE_STACK_NATIVE_CALLS;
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
    return machine->guest ? jts_pointer(machine->guest_block->hook.side_stack)
                          : jts_native_side_stacks;
}

void jts_side_stacks_forked(void)
{
    for (jts_side_stack *stack = jts_native_side_stacks; stack; stack = stack->next)
        if (stack->claimed && jts_address(stack) != jts_native_block.hook.side_stack)
            side_stack_release(stack);
}
