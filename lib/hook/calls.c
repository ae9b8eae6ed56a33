/* Matches entries with exits. A call is known by its position, the location of its return address,
 * so one that longjmp or an exception skipped shows itself by lying below a later entry or exit. */
#include "hook/calls.h"

#include "hook/hooks.h"
#include "hook/side_stack.h"
#include "hook/state.h"
#include "os/side_stack.h"

#include <jitscope/code.h>

/* The load also orders what follows after the binding's making. */
static jts_hooks *call_hooks_of(const jts_binding *binding)
{
    return atomic_load_explicit(&binding->hooks, memory_order_acquire);
}

static jts_addr call_position(const jts_call *call)
{
    return jts_call_get(&call->position);
}

static jts_binding *call_binding(const jts_call *call)
{
    const jts_addr binding = jts_call_get(&call->binding);
    return binding == JTS_BINDING_GONE ? NULL : jts_pointer(binding);
}

static jts_call *call_top(const jts_hook_thread *thread)
{
    return jts_pointer(thread->top);
}

void jts_deliver_entry(uintptr_t function, uintptr_t location, void *binding)
{
    (void)call_hooks_of(binding);
    const jts_hook_pair *subscribers = ((const jts_binding *)binding)->subscribers;
    /* The observer goes first, to see the caller before the embedder can divert the return. */
    for (size_t i = JTS_SUBSCRIBERS; i--;)
        if (subscribers[i].entry)
            subscribers[i].entry(function, location, subscribers[i].entry_user);
}

void jts_deliver_exit(uintptr_t function, jts_exit_kind kind, void *binding)
{
    const jts_hook_pair *then = ((const jts_binding *)binding)->subscribers;
    const jts_binding *present = jts_pointer(*call_hooks_of(binding)->binding_slot);
    const jts_hook_pair *now = present->subscribers;
    for (size_t i = 0; i < JTS_SUBSCRIBERS; i++)
        if (then[i].exit && then[i].exit == now[i].exit && then[i].exit_user == now[i].exit_user)
            then[i].exit(function, kind, then[i].exit_user);
}

void jts_call_report(const jts_call *call, jts_exit_kind kind)
{
    jts_binding *binding = call_binding(call);
    if (binding)
        jts_deliver_exit((uintptr_t)jts_call_get(&call->function), kind, binding);
}

static void call_close_top(jts_hook_thread *thread, jts_exit_kind kind)
{
    const jts_call *call = call_top(thread);
    jts_side_stack_pop(thread);
    jts_call_report(call, kind);
}

static bool call_is_thunk_of(const jts_binding *binding, jts_addr address)
{
    const jts_stub *stub = binding && address ? call_hooks_of(binding)->stubs : NULL;
    while (stub && stub->thunk != address)
        stub = stub->next;
    return stub != NULL;
}

/* The call that a return from `position` ends, or NULL. A function that pops its arguments returns
 * from above its own position. Calls above it may be left from a signal handler's stack. */
static jts_call *call_ending_at(const jts_hook_thread *thread, jts_addr position)
{
    const jts_call *base = jts_side_stack_base(thread);
    jts_call *call = call_top(thread);
    while (call > base && call_position(call) > position)
        call--;
    if (call == base)
        return NULL;
    while (call_position(call) != position && call_position(call - 1) <= position &&
           call_position(call - 1) > call_position(call))
        call--;
    return call;
}

static void call_return_from_top(const jts_hooks *hooks, jts_hook_thread *thread, jts_addr location)
{
    jts_word_store(location, hooks->word_bytes, call_top(thread)->return_address);
    call_close_top(thread, JTS_EXIT_RETURNED);
}

/* Ends the call that returns or jumps away from `location`, and puts its return address there. */
__attribute__((noinline)) static void call_finish(const jts_hooks *hooks, jts_hook_thread *thread,
                                                  jts_addr location)
{
    const jts_call *call = call_ending_at(thread, location);
    /* With none, a tail call has moved the return address down to make room for arguments. */
    call = call ? call : call_top(thread);
    if (call == jts_side_stack_base(thread))
        return;
    while (call_top(thread) != call) {
        const jts_call *top = call_top(thread);
        const bool tail_called = call_is_thunk_of(call_binding(top), top->return_address);
        call_close_top(thread, tail_called ? JTS_EXIT_RETURNED : JTS_EXIT_UNWOUND);
    }
    call_return_from_top(hooks, thread, location);
}

/* With a link register, a function can call without moving sp, and so share its callee's position.
 */
static bool call_is_caller(jts_runtime *runtime, const jts_call *call, jts_addr return_address)
{
    const jts_addr function = jts_call_get(&call->function);
    jts_code_info code;
    return runtime->arch->link != JTS_REG_NONE &&
           jts_code_lookup(runtime, return_address, &code, NULL, 0) && code.address == function &&
           call->return_address - function >= code.size;
}

/* Closes the calls that an entry at `location` shows to be over. */
__attribute__((noinline)) static void call_make_way(const jts_binding *binding,
                                                    jts_hook_thread *thread, jts_addr location)
{
    const jts_hooks *hooks = call_hooks_of(binding);
    jts_runtime *runtime = hooks->runtime;
    jts_addr return_address = jts_word_load(location, hooks->word_bytes);
    while (call_is_thunk_of(call_binding(call_top(thread)), return_address)) {
        call_finish(hooks, thread, location);
        return_address = jts_word_load(location, hooks->word_bytes);
    }
    if (call_position(call_top(thread)) > location)
        return;
    /* A signal handler's stack may lie above the calls that it interrupted. */
    const jts_addr lowest = runtime->machine->guest ? 0 : jts_os_signal_stack();
    for (const jts_call *top = call_top(thread);
         call_position(top) <= location && call_position(top) >= lowest; top--) {
        if (call_position(top) == location && call_is_caller(runtime, top, return_address))
            return;
        call_close_top(thread, JTS_EXIT_UNWOUND);
    }
}

__attribute__((flatten)) void jts_call_enter(uintptr_t function, uintptr_t location, void *binding)
{
    jts_hooks *hooks = call_hooks_of(binding);
    jts_hook_thread *thread = jts_hooks_thread(hooks);
    const jts_call *top = call_top(thread);
    if (JTS_UNLIKELY(!top))
        jts_side_stack_claim(hooks->runtime->machine);
    else if (JTS_UNLIKELY(call_position(top) <= location ||
                          call_is_thunk_of(binding, jts_word_load(location, hooks->word_bytes))))
        call_make_way(binding, thread, location);
    if (JTS_UNLIKELY(thread->top >= thread->limit)) {
        hooks->dropped++;
        return;
    }
    jts_deliver_entry(function, location, binding);
    const unsigned word_bytes = hooks->word_bytes;
    const jts_addr thunk = thread->in_hook == JTS_IN_HOOK ? 0 : thread->in_hook;
    const jts_call call = {location, thunk ? jts_word_load(location, word_bytes) : 0, function,
                           jts_address(binding)};
    jts_side_stack_push(thread, &call);
    if (thunk) {
        jts_word_store(location, word_bytes, thunk);
        thread->in_hook = JTS_IN_HOOK_DIVERTED;
    }
}

void jts_call_leave(uintptr_t unused, uintptr_t location, void *binding)
{
    (void)unused;
    jts_hook_thread *thread = jts_hooks_thread(call_hooks_of(binding));
    const jts_call *call = thread->top ? call_ending_at(thread, location) : NULL;
    if (!call || call_position(call) != location || call->return_address)
        return;
    while (call_top(thread) != call)
        call_close_top(thread, JTS_EXIT_UNWOUND);
    call_close_top(thread, JTS_EXIT_RETURNED);
}

__attribute__((flatten)) void jts_call_return(uintptr_t unused, uintptr_t location, void *binding)
{
    (void)unused;
    const jts_hooks *hooks = call_hooks_of(binding);
    jts_hook_thread *thread = jts_hooks_thread(hooks);
    if (JTS_LIKELY(call_position(call_top(thread)) == location))
        call_return_from_top(hooks, thread, location);
    else
        call_finish(hooks, thread, location);
}

static void call_unwind_below(jts_hook_thread *thread, jts_addr sp)
{
    thread->in_hook = JTS_IN_HOOK;
    atomic_signal_fence(memory_order_seq_cst);
    while (call_position(call_top(thread)) < sp)
        call_close_top(thread, JTS_EXIT_UNWOUND);
    atomic_signal_fence(memory_order_seq_cst);
    thread->in_hook = 0;
}

void jts_calls_unwind(jts_runtime *runtime, jts_addr sp)
{
    jts_hook_thread *thread = runtime ? jts_hooks_thread(runtime->hooks) : NULL;
    if (thread && thread->top && !thread->in_hook)
        call_unwind_below(thread, sp);
}

void jts_hook_abandon(jts_runtime *runtime)
{
    if (runtime)
        jts_hooks_thread(runtime->hooks)->in_hook = 0;
}

void jts_calls_abandon_thread(void)
{
    call_unwind_below(&jts_native_block.hook, UINT64_MAX);
}

uint64_t jts_calls_dropped(const jts_runtime *runtime)
{
    return runtime ? runtime->hooks->dropped : 0;
}

uintptr_t jts_hooks_resolve(const jts_runtime *runtime, uintptr_t location)
{
    if (JTS_LIKELY(!(location & JTS_THUNK_KEY)))
        return location;
    const uintptr_t position = location - JTS_THUNK_KEY;
    const jts_hook_thread *thread = &jts_machine_block(runtime->machine)->hook;
    if (!thread->side_stack)
        return position;
    const jts_call *call = jts_side_stack_base(thread);
    for (const jts_call *last = call_top(thread); call < last;) {
        const jts_call *middle = last - (last - call) / 2;
        if (call_position(middle) >= position)
            call = middle;
        else
            last = middle - 1;
    }
    if (call_position(call) != position)
        call = call_ending_at(thread, position);
    return call ? (uintptr_t)&call->return_address : position;
}
