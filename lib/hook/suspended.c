/* The calls of stacks that are not running, and changes that reach every pending call. */
#include "hook/calls.h"

#include "base/error.h"
#include "hook/rename.h"
#include "hook/state.h"

#include <stdlib.h>

struct jts_calls {
    jts_runtime *runtime;
    jts_calls *next, **link;
    JTS_ARRAY(jts_call) pending;
};

/* Process-wide, since one stack may hold the calls of several runtimes. The lock keeps a call from
 * slipping between a thread and a set while code moves. */
static pthread_mutex_t suspended_lock = PTHREAD_MUTEX_INITIALIZER;
static jts_calls *suspended_sets;
/* How many of their calls are to the functions of each bucket, so that most moves skip them. */
static uint32_t suspended_census[JTS_FUNCTION_BUCKETS];

static void suspended_count(const jts_calls *set, int32_t change)
{
    for (size_t i = 0; i < set->pending.count; i++) {
        const jts_addr function = jts_call_get(&set->pending.items[i].function);
        suspended_census[jts_function_bucket(function)] += (uint32_t)change;
    }
}

/* A fork cannot hold the lock: listeners take it inside the registry's, which a fork takes later.
 */
void jts_calls_forked(void)
{
    pthread_mutex_init(&suspended_lock, NULL);
}

jts_status jts_calls_create(jts_runtime *runtime, jts_calls **calls)
{
    if (!runtime || !calls)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the place for the set of calls is NULL");
    jts_calls *made = *calls = malloc(sizeof *made);
    if (!made)
        return JTS_FAIL_MEMORY();
    pthread_mutex_lock(&suspended_lock);
    *made = (jts_calls){.runtime = runtime, .next = suspended_sets, .link = &suspended_sets};
    if (made->next)
        made->next->link = &made->next;
    suspended_sets = made;
    pthread_mutex_unlock(&suspended_lock);
    return JTS_OK;
}

/* Keeps the hooked code of signal handlers off the side stack. Returns what to restore. */
static uint64_t suspended_set_in_hook(jts_hook_thread *thread, uint64_t value)
{
    const uint64_t before = thread->in_hook;
    atomic_signal_fence(memory_order_seq_cst);
    thread->in_hook = value;
    atomic_signal_fence(memory_order_seq_cst);
    return before;
}

void jts_calls_destroy(jts_calls *calls)
{
    if (!calls)
        return;
    pthread_mutex_lock(&suspended_lock);
    suspended_count(calls, -1);
    *calls->link = calls->next;
    if (calls->next)
        calls->next->link = calls->link;
    pthread_mutex_unlock(&suspended_lock);
    jts_hook_thread *thread = jts_hooks_thread(calls->runtime->hooks);
    const uint64_t before = suspended_set_in_hook(thread, JTS_IN_HOOK);
    while (calls->pending.count)
        jts_call_report(&calls->pending.items[--calls->pending.count], JTS_EXIT_UNWOUND);
    suspended_set_in_hook(thread, before);
    free(calls->pending.items);
    free(calls);
}

static jts_status suspended_exchange(jts_hook_thread *thread, jts_calls *suspend, jts_calls *resume)
{
    if (suspend->pending.count)
        return JTS_FAIL(JTS_ERR_BUSY, "the set to suspend into still holds another stack's calls");
    if (resume->pending.count && !jts_side_stack_claim(resume->runtime->machine))
        return JTS_FAIL_MEMORY();
    if (!thread->side_stack)
        return JTS_OK;
    const jts_call *first = jts_side_stack_base(thread) + 1;
    const size_t count = (size_t)((jts_call *)jts_pointer(thread->top) + 1 - first);
    if (!JTS_ARRAY_RESERVE(&suspend->pending, count))
        return JTS_FAIL_MEMORY();
    for (size_t i = count; i--; jts_side_stack_pop(thread))
        suspend->pending.items[i] = first[i];
    suspend->pending.count = count;
    suspended_count(suspend, 1);
    suspended_count(resume, -1);
    for (size_t i = 0; i < resume->pending.count; i++)
        jts_side_stack_push(thread, &resume->pending.items[i]);
    resume->pending.count = 0;
    return JTS_OK;
}

jts_status jts_calls_switch(jts_calls *suspend, jts_calls *resume)
{
    if (!suspend || !resume || suspend->runtime->machine != resume->runtime->machine)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "a switch needs two sets of calls, on one machine");
    jts_hook_thread *thread = jts_hooks_thread(suspend->runtime->hooks);
    if (thread->in_hook)
        return JTS_FAIL(JTS_ERR_IN_HOOK, "stacks cannot be switched from inside a hook");
    suspended_set_in_hook(thread, JTS_IN_HOOK);
    pthread_mutex_lock(&suspended_lock);
    const jts_status status = suspended_exchange(thread, suspend, resume);
    pthread_mutex_unlock(&suspended_lock);
    suspended_set_in_hook(thread, 0);
    return status;
}

void jts_calls_moved(jts_runtime *runtime, jts_calls *calls, jts_addr from, jts_addr to,
                     size_t size)
{
    const jts_hook_thread *thread = runtime ? jts_hooks_thread(runtime->hooks) : NULL;
    if (!calls && !(thread && thread->side_stack))
        return;
    jts_call *first = calls ? calls->pending.items : jts_side_stack_base(thread) + 1;
    const size_t count =
        calls ? calls->pending.count : (size_t)((jts_call *)jts_pointer(thread->top) + 1 - first);
    for (size_t i = 0; i < count; i++) {
        const jts_addr offset = jts_call_get(&first[i].position) - from;
        if (offset < size)
            jts_call_set(&first[i].position, to + offset);
    }
}

static void suspended_rename(jts_addr from, jts_addr to)
{
    uint32_t *census = &suspended_census[jts_function_bucket(from)];
    for (const jts_calls *set = suspended_sets; set && *census; set = set->next)
        for (size_t i = 0; i < set->pending.count; i++)
            if (jts_call_rename(&set->pending.items[i], from, to)) {
                --*census;
                suspended_census[jts_function_bucket(to)]++;
            }
}

void jts_calls_rename(const jts_machine *machine, jts_addr from, jts_addr to)
{
    pthread_mutex_lock(&suspended_lock);
    for (jts_side_stack *stack = jts_side_stacks(machine); stack; stack = stack->next)
        jts_side_stack_rename(stack, from, to);
    suspended_rename(from, to);
    pthread_mutex_unlock(&suspended_lock);
}

/* The call's own thread may be replacing it, and then the exchange fails. */
static void suspended_orphan(jts_call *call, jts_addr bindings, size_t size)
{
    jts_addr found = jts_call_get(&call->binding);
    if (found - bindings < size)
        atomic_compare_exchange_strong(&call->binding, &found, JTS_BINDING_GONE);
}

/* Past the top too, where a stub would take a later binding at the same address for this one. */
void jts_calls_orphan(const jts_machine *machine, jts_addr bindings, size_t size)
{
    pthread_mutex_lock(&suspended_lock);
    for (jts_side_stack *stack = jts_side_stacks(machine); stack; stack = stack->next)
        for (jts_call *call = stack->calls + 1; jts_call_get(&call->binding); call++)
            suspended_orphan(call, bindings, size);
    for (const jts_calls *set = suspended_sets; set; set = set->next)
        for (size_t i = 0; i < set->pending.count; i++)
            suspended_orphan(&set->pending.items[i], bindings, size);
    pthread_mutex_unlock(&suspended_lock);
}
