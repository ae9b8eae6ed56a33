#include "stack/stacks.h"

#include "base/error.h"
#include "os/memory.h"
#include "os/system.h"
#include "stack/lookup.h"

#include <stdlib.h>

jts_status jts_stacks_prepare_thread(jts_runtime *runtime)
{
    jts_stack_thread *thread = &jts_native_block.stack;
    jts_addr low;
    jts_addr high;
    /* A stack whose bounds stay unknown is still walked, only more slowly. */
    if (!runtime->machine->guest && !thread->high && jts_os_stack_bounds(&low, &high)) {
        thread->low = low;
        atomic_signal_fence(memory_order_release);
        thread->high = high;
    }
    return JTS_OK;
}

jts_status jts_stacks_prepare_native(jts_runtime *runtime)
{
    if (runtime->machine->guest)
        return JTS_OK;
    pthread_mutex_lock(&runtime->stacks->lock);
    const jts_status status = jts_native_update(&runtime->stacks->native, runtime->arch);
    pthread_mutex_unlock(&runtime->stacks->lock);
    return status;
}

jts_status jts_walk_prepare(jts_runtime *runtime)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    JTS_TRY(jts_stacks_prepare_thread(runtime));
    return jts_stacks_prepare_native(runtime);
}

void jts_set_fibre_stack(jts_runtime *runtime, const void *low, size_t size)
{
    /* A handler that runs in between finds no bounds. */
    jts_stack_thread *thread = &jts_machine_block(runtime->machine)->stack;
    thread->fibre_high = 0;
    atomic_signal_fence(memory_order_seq_cst);
    thread->fibre_low = jts_address(low);
    atomic_signal_fence(memory_order_seq_cst);
    thread->fibre_high = low ? jts_address(low) + size : 0;
}

static jts_status install_resolver(jts_stacks *stacks, jts_resolver resolver, void *user)
{
    if (atomic_load(&stacks->resolver))
        return JTS_FAIL(JTS_ERR_BUSY, "a return-address resolver is already installed");
    jts_resolver_entry *entry = stacks->resolvers;
    while (entry && (entry->resolve != resolver || entry->user != user))
        entry = entry->next;
    if (!entry) {
        entry = malloc(sizeof *entry);
        if (!entry)
            return JTS_FAIL_MEMORY();
        *entry = (jts_resolver_entry){resolver, user, stacks->resolvers};
        stacks->resolvers = entry;
    }
    atomic_store(&stacks->resolver, entry);
    return JTS_OK;
}

jts_status jts_set_resolver(jts_runtime *runtime, jts_resolver resolver, void *user)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    jts_stacks *stacks = runtime->stacks;
    if (!resolver) {
        atomic_store(&stacks->resolver, NULL);
        return JTS_OK;
    }
    pthread_mutex_lock(&stacks->lock);
    const jts_status status = install_resolver(stacks, resolver, user);
    pthread_mutex_unlock(&stacks->lock);
    return status;
}

static void destroy_stacks(jts_runtime *runtime)
{
    jts_stacks *stacks = runtime->stacks;
    while (stacks->resolvers) {
        jts_resolver_entry *next = stacks->resolvers->next;
        free(stacks->resolvers);
        stacks->resolvers = next;
    }
    jts_native_free(&stacks->native);
    jts_map_free(&stacks->tables);
    free(stacks->scratch.items);
    jts_os_unmap(stacks->cache, JTS_CACHE_SLOTS * sizeof *stacks->cache);
    pthread_mutex_destroy(&stacks->lock);
    free(stacks);
}

static jts_status create_stacks(jts_runtime *runtime)
{
    jts_stacks *stacks = runtime->stacks = calloc(1, sizeof *stacks);
    if (!stacks)
        return JTS_FAIL_MEMORY();
    pthread_mutex_init(&stacks->lock, NULL);
    stacks->cache = jts_os_map(JTS_CACHE_SLOTS * sizeof *stacks->cache);
    const jts_status status = stacks->cache ? jts_walk_prepare(runtime) : JTS_FAIL_MEMORY();
    if (status != JTS_OK)
        destroy_stacks(runtime);
    return status;
}

static void lock_stacks(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->stacks->lock);
}

static void unlock_stacks(jts_runtime *runtime, bool in_child)
{
    if (in_child)
        atomic_store(&runtime->stacks->native.readers, 0);
    pthread_mutex_unlock(&runtime->stacks->lock);
}

const jts_module jts_stacks_module = {.create = create_stacks,
                                      .destroy = destroy_stacks,
                                      .lock = lock_stacks,
                                      .unlock = unlock_stacks};
