/* Setting and clearing hooks: each combination of them is a binding, and one word names the binding
 * in force. */
#include "hook/hooks.h"

#include "base/error.h"
#include "hook/calls.h"
#include "hook/parked.h"
#include "hook/state.h"

#include <jitscope/listener.h>

#include <stdlib.h>

enum { BINDING_PAGE_BYTES = 16 << 10, BINDING_ALIGNMENT = 64 };

/* The hooks that can be cleared one by one. */
enum { BINDING_ENTRY = 1, BINDING_EXIT = 2, BINDING_OBSERVER = 4, BINDING_ALL = 7 };

typedef struct hook_set {
    jts_hook_pair of[JTS_SUBSCRIBERS];
} hook_set;

static jts_status binding_allocate(jts_hooks *hooks, size_t size, void **memory)
{
    if (!hooks->pages.count || hooks->page_used + size > BINDING_PAGE_BYTES) {
        if (!JTS_ARRAY_RESERVE(&hooks->pages, hooks->pages.count + 1))
            return JTS_FAIL_MEMORY();
        JTS_TRY(jts_machine_alloc_data(hooks->runtime->machine, BINDING_PAGE_BYTES,
                                       &hooks->pages.items[hooks->pages.count]));
        hooks->pages.count++;
        hooks->page_used = 0;
    }
    *memory = (char *)hooks->pages.items[hooks->pages.count - 1] + hooks->page_used;
    hooks->page_used += (size_t)jts_align_up(size, BINDING_ALIGNMENT);
    return JTS_OK;
}

/* A hook that has no companion is called with nothing in between, if a guest word holds `user`. */
static jts_status binding_aim(jts_machine *machine, jts_binding *binding, jts_target_index index)
{
    const bool is_exit = index == JTS_TARGET_EXIT_HOOK;
    jts_host_function function =
        is_exit ? (jts_host_function)jts_deliver_exit : (jts_host_function)jts_deliver_entry;
    jts_host_function found[JTS_SUBSCRIBERS];
    jts_addr lone_user = 0;
    jts_addr user = jts_address(binding);
    size_t count = 0;
    for (size_t i = 0; i < JTS_SUBSCRIBERS; i++) {
        const jts_hook_pair *one = &binding->subscribers[i];
        found[count] = is_exit ? (jts_host_function)one->exit : (jts_host_function)one->entry;
        if (found[count]) {
            lone_user = jts_address(is_exit ? one->exit_user : one->entry_user);
            count++;
        }
    }
    if (!count && is_exit)
        return JTS_OK;
    if (count == 1 && (machine->arch->info.word_bytes == 8 || lone_user <= UINT32_MAX)) {
        function = found[0];
        user = lone_user;
    }
    binding->targets[index].user = user;
    return jts_machine_bind(machine, function, is_exit ? "v(pip)" : "v(ppp)",
                            &binding->targets[index].function);
}

static jts_status binding_aim_all(jts_machine *machine, jts_binding *binding)
{
    static const jts_entry_hook keepers[] = {[JTS_TARGET_ENTRY_SITE] = jts_call_enter,
                                             [JTS_TARGET_EXIT_SITE] = jts_call_leave,
                                             [JTS_TARGET_THUNK] = jts_call_return};
    jts_target *targets = binding->targets;
    for (size_t i = 0; i < JTS_COUNT(keepers); i++) {
        targets[i].user = jts_address(binding);
        JTS_TRY(jts_machine_bind(machine, (jts_host_function)keepers[i], "v(ppp)",
                                 &targets[i].function));
    }
    JTS_TRY(binding_aim(machine, binding, JTS_TARGET_ENTRY_HOOK));
    JTS_TRY(binding_aim(machine, binding, JTS_TARGET_EXIT_HOOK));
    if (!targets[JTS_TARGET_EXIT_HOOK].function)
        targets[JTS_TARGET_ENTRY_SITE] = targets[JTS_TARGET_ENTRY_HOOK];
    return JTS_OK;
}

static jts_status binding_intern(jts_hooks *hooks, const hook_set *set, jts_binding **binding)
{
    const uint64_t hash = jts_hash_bytes(set, sizeof *set);
    jts_binding *first = jts_pointer(jts_map_get(&hooks->bindings, hash));
    for (*binding = first; *binding; *binding = (*binding)->next)
        if (memcmp((*binding)->subscribers, set->of, sizeof set->of) == 0)
            return JTS_OK;
    void *memory;
    JTS_TRY(binding_allocate(hooks, sizeof **binding, &memory));
    *binding = memory;
    memcpy((*binding)->subscribers, set->of, sizeof set->of);
    (*binding)->next = first;
    JTS_TRY(binding_aim_all(hooks->runtime->machine, *binding));
    (*binding)->hooks = hooks;
    return jts_map_put(&hooks->bindings, hash, jts_address(*binding)) ? JTS_OK : JTS_FAIL_MEMORY();
}

static hook_set hook_set_keep(hook_set set, unsigned kept)
{
    jts_hook_pair *embedder = &set.of[JTS_EMBEDDER];
    if (!(kept & BINDING_ENTRY) || !embedder->entry)
        *embedder = (jts_hook_pair){.exit = embedder->exit, .exit_user = embedder->exit_user};
    if (!(kept & BINDING_EXIT) || !embedder->exit)
        *embedder = (jts_hook_pair){.entry = embedder->entry, .entry_user = embedder->entry_user};
    if (!(kept & BINDING_OBSERVER) || !(set.of[JTS_OBSERVER].entry || set.of[JTS_OBSERVER].exit))
        set.of[JTS_OBSERVER] = (jts_hook_pair){0};
    return set;
}

/* Also makes the binding of every subset, so that clearing a hook needs no memory. */
static jts_status hook_set_install(jts_hooks *hooks, hook_set set)
{
    jts_binding *binding;
    for (unsigned kept = 0; kept <= BINDING_ALL; kept++) {
        const hook_set subset = hook_set_keep(set, kept);
        JTS_TRY(binding_intern(hooks, &subset, &binding));
    }
    void *slot = hooks->binding_slot;
    if (!slot)
        JTS_TRY(binding_allocate(hooks, sizeof(jts_addr), &slot));
    *(_Atomic jts_addr *)slot = jts_address(binding);
    hooks->binding_slot = slot;
    return JTS_OK;
}

jts_status jts_hooks_refuse_rewriting(void)
{
    return JTS_FAIL(JTS_ERR_UNSUPPORTED, "a hardware shadow stack guards return addresses, so exit "
                                         "hooks need every site to have explicit_exits");
}

static jts_status hook_set_change(jts_hooks *hooks, unsigned part, const jts_hook_pair *given)
{
    const jts_binding *present = jts_hooks_binding(hooks);
    if (!present && !given->entry && !given->exit)
        return JTS_OK;
    hook_set set = {0};
    if (present)
        memcpy(set.of, present->subscribers, sizeof set.of);
    jts_hook_pair *embedder = &set.of[JTS_EMBEDDER];
    if (part != BINDING_OBSERVER &&
        ((given->entry && embedder->entry) || (given->exit && embedder->exit)))
        return JTS_FAIL(JTS_ERR_BUSY, "an %s hook is already set; clear it first",
                        given->entry ? "entry" : "exit");
    if (given->exit && hooks->runtime->machine->cpu.shadow_stack)
        for (const jts_stub *stub = hooks->stubs; stub; stub = stub->next)
            if (stub->thunk)
                return jts_hooks_refuse_rewriting();
    if (part == BINDING_ENTRY)
        *embedder =
            (jts_hook_pair){given->entry, given->entry_user, embedder->exit, embedder->exit_user};
    else if (part == BINDING_EXIT)
        *embedder =
            (jts_hook_pair){embedder->entry, embedder->entry_user, given->exit, given->exit_user};
    else
        set.of[JTS_OBSERVER] = *given;
    return hook_set_install(hooks, set);
}

static jts_status hooks_subscribe(jts_runtime *runtime, unsigned part, jts_hook_pair given)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    pthread_mutex_lock(&runtime->hooks->lock);
    const jts_status status = hook_set_change(runtime->hooks, part, &given);
    pthread_mutex_unlock(&runtime->hooks->lock);
    return status;
}

jts_status jts_set_entry_hook(jts_runtime *runtime, jts_entry_hook hook, void *user)
{
    return hooks_subscribe(runtime, BINDING_ENTRY,
                           (jts_hook_pair){.entry = hook, .entry_user = user});
}

jts_status jts_set_exit_hook(jts_runtime *runtime, jts_exit_hook hook, void *user)
{
    return hooks_subscribe(runtime, BINDING_EXIT, (jts_hook_pair){.exit = hook, .exit_user = user});
}

jts_status jts_hooks_observe(jts_runtime *runtime, jts_entry_hook entry, jts_exit_hook exit,
                             void *user)
{
    return hooks_subscribe(runtime, BINDING_OBSERVER, (jts_hook_pair){entry, user, exit, user});
}

jts_status jts_hooks_prepare(jts_hooks *hooks)
{
    pthread_mutex_lock(&hooks->lock);
    const jts_status status = hooks->binding_slot ? JTS_OK : hook_set_install(hooks, (hook_set){0});
    pthread_mutex_unlock(&hooks->lock);
    return status;
}

static void hooks_follow_code(const jts_code_event *event, void *user)
{
    const jts_hooks *hooks = user;
    if (!hooks->stubs)
        return;
    if (event->type == JTS_EVENT_MOVED)
        jts_calls_rename(hooks->runtime->machine, event->from, event->to);
    else if (event->type == JTS_EVENT_REMOVED)
        jts_calls_rename(hooks->runtime->machine, event->code->address, 0);
}

static jts_status hooks_create(jts_runtime *runtime)
{
    JTS_TRY(jts_side_stacks_prepare(jts_calls_abandon_thread));
    jts_hooks *hooks = malloc(sizeof *hooks);
    if (!hooks)
        return JTS_FAIL_MEMORY();
    *hooks = (jts_hooks){.runtime = runtime,
                         .guest_block = runtime->machine->guest_block,
                         .word_bytes = runtime->arch->info.word_bytes,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    const jts_status status = jts_listener_add(runtime, hooks_follow_code, hooks, false);
    if (status == JTS_OK)
        runtime->hooks = hooks;
    else
        free(hooks);
    return status;
}

static void hooks_destroy(jts_runtime *runtime)
{
    jts_hooks *hooks = runtime->hooks;
    (void)jts_listener_remove(runtime, hooks_follow_code, hooks);
    for (size_t i = 0; i < hooks->pages.count; i++) {
        jts_calls_orphan(runtime->machine, jts_address(hooks->pages.items[i]), BINDING_PAGE_BYTES);
        jts_machine_free_data(runtime->machine, hooks->pages.items[i], BINDING_PAGE_BYTES);
    }
    jts_stubs_free(hooks);
    jts_map_free(&hooks->bindings);
    free(hooks->pages.items);
    free(hooks);
    runtime->hooks = NULL;
}

static void hooks_lock(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->hooks->lock);
}

static void hooks_unlock(jts_runtime *runtime, bool in_child)
{
    pthread_mutex_unlock(&runtime->hooks->lock);
    if (in_child) {
        jts_parked_forked();
        jts_calls_forked();
    }
}

const jts_module jts_hooks_module = {.create = hooks_create, .destroy = hooks_destroy};

/* Listeners switch sites and set hooks, so a fork takes this lock after the registry's. */
const jts_module jts_hooks_lock_module = {.lock = hooks_lock, .unlock = hooks_unlock};
