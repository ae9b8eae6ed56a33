/* Matches entries with exits. A call is known by its position, the location of its return address,
 * so one that longjmp or an exception skipped shows itself by lying below a later entry or exit. */
#include "hook/calls.h"

#include "hook/hooks.h"
#include "hook/parked.h"
#include "hook/state.h"
#include "os/side_stack.h"

#include <jitscope/code.h>

/* How far a return address may move, by popped arguments or a tail call: usually, and at most. */
enum { CALL_USUAL_MOVE_BYTES = 4 << 10, CALL_MOST_MOVE_BYTES = 1 << 20 };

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
    const jts_addr binding = jts_call_binding(call);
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

static jts_addr call_return_address(const jts_call *call)
{
    return jts_call_get(&call->return_address);
}

static void call_close_top(jts_hook_thread *thread, jts_exit_kind kind)
{
    const jts_call *call = call_top(thread);
    if (kind == JTS_EXIT_UNWOUND)
        jts_parked_add_top(thread);
    else
        jts_side_stack_pop(thread);
    jts_call_report(call, kind);
}

static bool call_is_thunk_of(const jts_binding *binding, jts_addr address)
{
    if (address % JTS_THUNK_ALIGNMENT || !address || !binding)
        return false;
    const jts_stub *stub = call_hooks_of(binding)->stubs;
    while (stub && stub->thunk != address)
        stub = stub->next;
    return stub != NULL;
}

/* The call that a return from `position` ends, or NULL. A function that pops its arguments returns
 * from above its own position. Calls above it may be left from a signal handler's stack. */
static jts_call *call_ending_at(const jts_hook_thread *thread, jts_addr position)
{
    if (!thread->side_stack)
        return NULL;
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
    jts_word_store(location, hooks->word_bytes, call_return_address(call_top(thread)));
    call_close_top(thread, JTS_EXIT_RETURNED);
}

static void call_note(atomic_bool *habit)
{
    if (!*habit)
        *habit = true;
}

/* The return address of a resumed call that leaves from `location`, or 0 if it is rather the
 * thread's own call `distance` away that does. What is parked there may be long dead, so it needs
 * some evidence. Without a link register a plain return has it: the thunk's address is still there.
 */
static jts_addr call_take_resumed(const jts_binding *binding, jts_addr location, jts_addr distance,
                                  bool is_tail_call)
{
    const jts_hooks *hooks = call_hooks_of(binding);
    const jts_machine *machine = hooks->runtime->machine;
    const bool word_tells = !is_tail_call && machine->arch->link == JTS_REG_NONE;
    const bool is_unusual = distance > CALL_USUAL_MOVE_BYTES;
    const bool is_other_stack =
        distance > CALL_MOST_MOVE_BYTES || (is_unusual && hooks->switches_stacks);
    const bool only_switches = hooks->switches_stacks && !hooks->moves_returns;
    const bool only_moves = hooks->moves_returns && !hooks->switches_stacks;
    const bool looks_resumed =
        word_tells ? call_is_thunk_of(binding, jts_word_load(location, hooks->word_bytes)) &&
                         (is_unusual || !only_moves)
                   : is_unusual;
    jts_addr found =
        is_other_stack || only_switches || looks_resumed ? jts_parked_take(machine, location) : 0;
    for (jts_addr moved = hooks->word_bytes;
         !found && is_other_stack && moved <= CALL_USUAL_MOVE_BYTES; moved += hooks->word_bytes) {
        found = jts_parked_take(machine, location - moved);
        if (!found && is_tail_call)
            found = jts_parked_take(machine, location + moved);
    }
    return found;
}

static jts_addr call_distance(const jts_call *call, jts_addr location)
{
    const jts_addr position = call ? call_position(call) : 0;
    if (!call || position & JTS_CALL_TAKEN)
        return UINT64_MAX;
    return position > location ? position - location : location - position;
}

/* Ends the call that returns or jumps away from `location`, and puts its return address there.
 * False if there is none. */
__attribute__((noinline)) static bool call_finish(const jts_binding *binding,
                                                  jts_hook_thread *thread, jts_addr location,
                                                  bool is_tail_call)
{
    jts_hooks *hooks = call_hooks_of(binding);
    const jts_call *call = call_ending_at(thread, location);
    /* With none near, a tail call may have moved the return address down for its arguments. */
    const jts_call *last = call_top(thread);
    if (thread->side_stack && last != jts_side_stack_base(thread) &&
        (!call || (is_tail_call && call_distance(call, location) > CALL_USUAL_MOVE_BYTES &&
                   call_distance(last, location) <= CALL_USUAL_MOVE_BYTES)))
        call = last;
    const jts_addr distance = call_distance(call, location);
    const jts_addr resumed =
        distance ? call_take_resumed(binding, location, distance, is_tail_call) : 0;
    if (resumed) {
        /* Its exit is reported as unwound, by the thread that it was pending on. */
        call_note(&hooks->switches_stacks);
        jts_word_store(location, hooks->word_bytes, resumed);
        return true;
    }
    if (!call)
        return false;
    if (distance)
        call_note(&hooks->moves_returns);
    while (call_top(thread) != call) {
        const jts_call *top = call_top(thread);
        const bool tail_called = call_is_thunk_of(call_binding(top), call_return_address(top));
        call_close_top(thread, tail_called ? JTS_EXIT_RETURNED : JTS_EXIT_UNWOUND);
    }
    call_return_from_top(hooks, thread, location);
    return true;
}

/* With a link register, a function can call without moving sp, and so share its callee's position.
 */
static bool call_is_caller(jts_runtime *runtime, const jts_call *call, jts_addr return_address)
{
    const jts_addr function = jts_call_get(&call->function);
    jts_code_info code;
    return runtime->arch->link != JTS_REG_NONE &&
           jts_code_lookup(runtime, return_address, &code, NULL, 0) && code.address == function &&
           call_return_address(call) - function >= code.size;
}

/* Closes the calls that an entry at `location` shows to be over. */
__attribute__((noinline)) static void call_make_way(const jts_binding *binding,
                                                    jts_hook_thread *thread, jts_addr location)
{
    const jts_hooks *hooks = call_hooks_of(binding);
    jts_runtime *runtime = hooks->runtime;
    jts_addr return_address = jts_word_load(location, hooks->word_bytes);
    while ((call_is_thunk_of(binding, return_address) ||
            call_is_thunk_of(call_binding(call_top(thread)), return_address)) &&
           call_finish(binding, thread, location, true))
        return_address = jts_word_load(location, hooks->word_bytes);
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
    if (JTS_UNLIKELY(!thread->side_stack) && !jts_side_stack_claim(hooks->runtime->machine)) {
        hooks->dropped++;
        return;
    }
    if (JTS_UNLIKELY(call_position(call_top(thread)) <= location ||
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
    const jts_call *call = call_ending_at(thread, location);
    if (!call || call_position(call) != location || call_return_address(call))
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
        call_finish(binding, thread, location, false);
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
    if (thread && thread->side_stack && !thread->in_hook)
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

/* The thread's last call at or above the position, as long as positions descend. */
static const jts_call *call_search(const jts_hook_thread *thread, jts_addr position)
{
    const jts_call *call = jts_side_stack_base(thread);
    for (const jts_call *last = call_top(thread); call < last;) {
        const jts_call *middle = last - (last - call) / 2;
        if (call_position(middle) >= position)
            call = middle;
        else
            last = middle - 1;
    }
    return call;
}

uintptr_t jts_hooks_resolve(const jts_runtime *runtime, uintptr_t location)
{
    if (JTS_LIKELY(!(location & JTS_THUNK_KEY)))
        return location;
    const uintptr_t position = location - JTS_THUNK_KEY;
    const jts_hook_thread *thread = &jts_machine_block(runtime->machine)->hook;
    const jts_call *call = thread->side_stack ? call_search(thread, position) : NULL;
    if (call_distance(call, position))
        call = call_ending_at(thread, position);
    const _Atomic jts_addr *parked =
        call_distance(call, position) ? jts_parked_find(runtime->machine, position) : NULL;
    return parked ? (uintptr_t)parked : call ? (uintptr_t)&call->return_address : position;
}
