#include "hook/side_stack.h"

#include "base/error.h"
#include "os/side_stack.h"
#include "os/system.h"

#define SIDE_STACK_NO_KEY ((pthread_key_t)-1)

jts_side_stack *_Atomic jts_native_side_stacks;
static _Atomic pthread_key_t side_stack_key = SIDE_STACK_NO_KEY;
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

/* Of two threads that each make a key, the second gives its own up. */
jts_status jts_side_stacks_prepare(void (*abandon)(void))
{
    side_stack_abandon = abandon;
    pthread_key_t none = SIDE_STACK_NO_KEY;
    pthread_key_t key;
    if (side_stack_key != none)
        return JTS_OK;
    if (pthread_key_create(&key, side_stack_thread_ended) != 0)
        return JTS_FAIL(JTS_ERR_LIMIT, "the process has no thread key to spare");
    if (!atomic_compare_exchange_strong(&side_stack_key, &none, key))
        pthread_key_delete(key);
    return JTS_OK;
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
