#include "hook/parked.h"

#include "os/system.h"

#include <errno.h>

enum { PARKED_NODE_WORDS = 1 << JTS_PARKED_NODE_BITS };

_Atomic jts_addr jts_parked_root;

static void parked_add_node(_Atomic jts_addr *link)
{
    const int saved_errno = errno;
    void *node = jts_os_map(PARKED_NODE_WORDS * sizeof *link);
    jts_addr none = 0;
    if (node && !atomic_compare_exchange_strong(link, &none, jts_address(node)))
        jts_os_unmap(node, PARKED_NODE_WORDS * sizeof *link);
    errno = saved_errno;
}

/* NULL if its leaf is missing. */
static _Atomic jts_addr *parked_word(jts_addr position, bool grow)
{
    _Atomic jts_addr *word = &jts_parked_root;
    for (unsigned level = JTS_PARKED_LEVELS; level--;) {
        if (grow && !*word)
            parked_add_node(word);
        _Atomic jts_addr *node = jts_pointer(*word);
        if (!node)
            return NULL;
        word = node + (position >> (JTS_PARKED_GRAIN_BITS + level * JTS_PARKED_NODE_BITS)) %
                          PARKED_NODE_WORDS;
    }
    return word;
}

static void parked_add(const jts_call *call)
{
    const jts_addr position = call->position;
    const jts_addr return_address = jts_call_get(&call->return_address);
    const bool is_needed = return_address && !(position & JTS_CALL_TAKEN);
    _Atomic jts_addr *word = is_needed ? parked_word(position, true) : NULL;
    if (word)
        jts_call_set(word, return_address);
}

/* The address is in the table before it leaves the side stack, and searches go the other way. */
void jts_parked_add_top(jts_hook_thread *thread)
{
    jts_side_stack *stack = jts_pointer(thread->side_stack);
    stack->parking = true;
    parked_add(jts_pointer(thread->top));
    jts_side_stack_pop(thread);
    atomic_store_explicit(&stack->parking, false, memory_order_release);
}

/* Positions descend, and then are zero. Those before a pending call do not change. */
static jts_call *parked_search(jts_side_stack *stack, jts_addr position)
{
    size_t step = 1;
    while (step < JTS_SIDE_STACK_NATIVE_CALLS / 2 && stack->calls[2 * step].position >= position)
        step *= 2;
    jts_call *call = stack->calls;
    for (; step; step /= 2)
        call += call[step].position >= position ? step : 0;
    return call->position == position ? call : NULL;
}

/* Unless a signal handler is running hooked code on a higher stack. */
static jts_call *parked_scan(jts_side_stack *stack, jts_addr position)
{
    jts_call *call = stack->calls + 1;
    jts_addr found;
    while ((found = call->position) && found != position)
        call++;
    return found ? call : NULL;
}

typedef struct parked_place {
    _Atomic jts_addr *word;
    jts_side_stack *stack; /* with `call`, or NULL in the table */
    jts_call *call;
} parked_place;

static parked_place parked_look(const jts_machine *machine, jts_addr position,
                                jts_call *(*find)(jts_side_stack *, jts_addr))
{
    for (jts_side_stack *stack = machine->guest ? NULL : jts_native_side_stacks; stack;
         stack = stack->next) {
        const bool is_own = jts_address(stack) == jts_native_block.hook.side_stack;
        jts_call *call = is_own ? NULL : find(stack, position);
        if (call && jts_call_get(&call->return_address))
            return (parked_place){&call->return_address, stack, call};
    }
    _Atomic jts_addr *word = parked_word(position, false);
    return (parked_place){.word = word && *word ? word : NULL};
}

static parked_place parked_locate(const jts_machine *machine, jts_addr position)
{
    const parked_place place = parked_look(machine, position, parked_search);
    return place.word ? place : parked_look(machine, position, parked_scan);
}

_Atomic jts_addr *jts_parked_find(const jts_machine *machine, jts_addr position)
{
    return parked_locate(machine, position).word;
}

jts_addr jts_parked_take(const jts_machine *machine, jts_addr position)
{
    for (;;) {
        const parked_place place = parked_locate(machine, position);
        if (!place.call)
            return place.word ? atomic_exchange(place.word, 0) : 0;
        const jts_addr return_address = *place.word;
        jts_addr expected = position;
        if (atomic_compare_exchange_strong(&place.call->position, &expected,
                                           position | JTS_CALL_TAKEN)) {
            /* A parking that missed the mark must not land on that of a later call. */
            while (place.stack->parking && place.call->position == (position | JTS_CALL_TAKEN))
                continue;
            return return_address;
        }
    }
}

void jts_parked_forked(void)
{
    for (jts_side_stack *stack = jts_native_side_stacks; stack; stack = stack->next) {
        if (!stack->claimed || jts_address(stack) == jts_native_block.hook.side_stack)
            continue;
        for (const jts_call *call = stack->calls + 1; call->position; call++)
            parked_add(call);
        jts_side_stack_release(stack);
    }
}
