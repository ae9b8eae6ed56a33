/* Changes to the calls on a side stack, from any thread. The caller keeps two from overlapping. */
#ifndef JTS_HOOK_RENAME_H
#define JTS_HOOK_RENAME_H

#include "base/map.h"
#include "hook/side_stack.h"

static inline size_t jts_function_bucket(jts_addr function)
{
    return (size_t)jts_hash_int(function) % JTS_FUNCTION_BUCKETS;
}

/* The call's own thread may be replacing it, and then this fails. */
static inline bool jts_call_rename(jts_call *call, jts_addr from, jts_addr to)
{
    return jts_call_get(&call->function) == from &&
           atomic_compare_exchange_strong(&call->function, &from, to);
}

/* Gives the calls to one function its new address. Under deep recursion it looks only where that
 * function may be. */
void jts_side_stack_rename(jts_side_stack *stack, jts_addr from, jts_addr to);

#endif
