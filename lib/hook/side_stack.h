/* A side stack holds a thread's calls that await their exit hooks, outermost first. It reserves
 * addresses for the deepest recursion and takes memory as it grows, so a record never moves. */
#ifndef JTS_HOOK_SIDE_STACK_H
#define JTS_HOOK_SIDE_STACK_H

#include "base/util.h"
#include "machine/machine.h"

#include <stdatomic.h>

enum { JTS_FUNCTION_BUCKETS = 1 << 13, JTS_UNINDEXED_CALLS = 128 };

typedef struct jts_call_span {
    uint32_t first, last; /* 0 if it is empty */
} jts_call_span;

/* Where each function may be among a side stack's first `count` calls. */
typedef struct jts_call_index {
    uint32_t count;
    uint32_t noted; /* calls that ever entered it */
    jts_call_span spans[JTS_FUNCTION_BUCKETS];
} jts_call_index;

/* Unwinders and other threads read native ones with no lock, so none is ever unmapped: when its
 * thread ends it gives its memory back, and waits in the list for another thread. */
typedef struct jts_side_stack {
    struct jts_side_stack *next;
    atomic_bool claimed;
    atomic_bool parking; /* while its thread parks a call */
    jts_call_index index;
    /* The first is a sentinel above every position. The last is never used, nor are the
     * JTS_UNINDEXED_CALLS after it. */
    _Alignas(64) jts_call calls[];
} jts_side_stack;

/* Powers of two, for the search in DWARF. */
enum {
    JTS_SIDE_STACK_NARROW_CALLS = 1 << 18,
    JTS_SIDE_STACK_NATIVE_CALLS = sizeof(void *) == 8 ? 1 << 21 : JTS_SIDE_STACK_NARROW_CALLS
};

extern jts_side_stack *_Atomic jts_native_side_stacks;

/* `abandon` runs on a thread that is ending, and empties its side stack. */
jts_status jts_side_stacks_prepare(void (*abandon)(void));

/* Gives the calling thread a side stack if it has none. False if memory is out. Signal-safe. */
bool jts_side_stack_claim(jts_machine *machine);

/* The head of the list of every side stack on the machine. */
jts_side_stack *jts_side_stacks(const jts_machine *machine);

/* Empties a native side stack, and offers it to the next thread. */
void jts_side_stack_release(jts_side_stack *stack);

static inline jts_call *jts_side_stack_base(const jts_hook_thread *thread)
{
    return ((jts_side_stack *)jts_pointer(thread->side_stack))->calls;
}

static inline jts_addr jts_call_get(const _Atomic jts_addr *field)
{
    return atomic_load_explicit(field, memory_order_relaxed);
}

static inline void jts_call_set(_Atomic jts_addr *field, jts_addr value)
{
    atomic_store_explicit(field, value, memory_order_release);
}

/* Or JTS_BINDING_GONE. */
static inline jts_addr jts_call_binding(const jts_call *call)
{
    return jts_call_get(&call->binding) & ~(jts_addr)JTS_BINDING_INDEXED;
}

/* A signal handler that walks the stack sees all of the call or none of it. */
static inline void jts_side_stack_push(jts_hook_thread *thread, const jts_call *from)
{
    jts_call *call = (jts_call *)jts_pointer(thread->top) + 1;
    jts_call_set(&call->return_address, jts_call_get(&from->return_address));
    jts_call_set(&call->function, jts_call_get(&from->function));
    jts_call_set(&call->binding, jts_call_binding(from));
    jts_call_set(&call->position, jts_call_get(&from->position));
    atomic_signal_fence(memory_order_seq_cst);
    thread->top = jts_address(call);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void jts_side_stack_pop(jts_hook_thread *thread)
{
    jts_call *call = jts_pointer(thread->top);
    atomic_signal_fence(memory_order_seq_cst);
    thread->top = jts_address(call - 1);
    atomic_signal_fence(memory_order_seq_cst);
    jts_call_set(&call->position, 0);
}

#endif
