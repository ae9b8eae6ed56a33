/* A collection moves every function, so a scan of every call for each would be quadratic. The outer
 * calls of a deep side stack are therefore indexed, and marked as such in their bindings. Reusing a
 * record clears its mark, so the index holds up to the last marked call that is still pending. */
#include "hook/rename.h"

static bool rename_is_marked(const jts_call *call)
{
    return call->position && call->binding & JTS_BINDING_INDEXED;
}

static void rename_note(jts_call_index *index, jts_addr function, uint32_t at)
{
    jts_call_span *span = &index->spans[jts_function_bucket(function)];
    span->first = span->first ? JTS_MIN(span->first, at) : at;
    span->last = JTS_MAX(span->last, at);
}

/* The thread may be running, so this keeps clear of the top, where it might miss a mark. */
static void rename_extend_index(jts_side_stack *stack)
{
    jts_call_index *index = &stack->index;
    for (jts_call *call = stack->calls + index->count + 1; call[JTS_UNINDEXED_CALLS].position;
         call++) {
        call->binding |= JTS_BINDING_INDEXED;
        if (!call[JTS_UNINDEXED_CALLS].position || (index->count && !rename_is_marked(call - 1)))
            return;
        rename_note(index, call->function, ++index->count);
        index->noted++;
    }
}

static void rename_update_index(jts_side_stack *stack)
{
    jts_call_index *index = &stack->index;
    do {
        while (index->count && !rename_is_marked(&stack->calls[index->count]))
            index->count--;
        /* Spans only grow, so start afresh once they tell mostly of calls that have ended. */
        if (index->noted > 2 * index->count)
            memset(index, 0, sizeof *index);
        rename_extend_index(stack);
    } while (index->count && !rename_is_marked(&stack->calls[index->count]));
}

void jts_side_stack_rename(jts_side_stack *stack, jts_addr from, jts_addr to)
{
    jts_call_index *index = &stack->index;
    rename_update_index(stack);
    const jts_call_span span =
        index->count ? index->spans[jts_function_bucket(from)] : (jts_call_span){0};
    for (uint32_t at = span.first; at && at <= JTS_MIN(span.last, index->count); at++)
        if (jts_call_rename(&stack->calls[at], from, to))
            rename_note(index, to, at);
    for (jts_call *call = stack->calls + index->count + 1; jts_call_get(&call->position); call++)
        jts_call_rename(call, from, to);
}
