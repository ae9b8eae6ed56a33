#include "hook/side_stack.h"

#include "os/side_stack.h"
#include "os/system.h"
#include "os/thread_key.h"

const jts_call jts_no_calls[2];
jts_side_stack *_Atomic jts_native_side_stacks;
static _Atomic pthread_key_t side_stack_key = JTS_NO_THREAD_KEY;
static void (*_Atomic side_stack_abandon)(void);

static size_t side_stack_bytes(size_t calls)
{
    return sizeof(jts_side_stack) + (calls + JTS_UNINDEXED_CALLS) * sizeof(jts_call);
}

/* It keeps its pages up to the sentinel. */
void jts_side_stack_release(jts_side_stack *stack)
{
    const size_t kept = (size_t)jts_align_up(sizeof *stack + sizeof(jts_call), jts_os_page_size());
    for (jts_call *call = stack->calls + 1; jts_call_get(&call->position); call++)
        jts_call_set(&call->position, 0);
    jts_os_discard((char *)stack + kept, side_stack_bytes(JTS_SIDE_STACK_NATIVE_CALLS) - kept);
    stack->parking = false;
    stack->claimed = false;
}

static void side_stack_thread_ended(void *stack)
{
    side_stack_abandon();
    jts_native_block.hook = (jts_hook_thread){.idle_top = jts_no_calls};
    jts_side_stack_release(stack);
}

jts_status jts_side_stacks_prepare(void (*abandon)(void))
{
    side_stack_abandon = abandon;
    return jts_thread_key_prepare(&side_stack_key, side_stack_thread_ended);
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
