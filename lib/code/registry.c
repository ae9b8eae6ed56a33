/* The calls that change the registry. */
#include "base/error.h"
#include "base/util.h"
#include "code/source.h"
#include "code/state.h"
#include "os/system.h"
#include "sink/sink.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REGISTRY_RECLAIMS_AT = 12, REGISTRY_FIRST_PAUSE_NS = 1000, REGISTRY_LAST_PAUSE_NS = 16000 };

/* A change takes far less time than a sleep and a wake, so a thread that finds the lock taken first
 * stays away from it for a while. */
static void registry_wait_for_lock(jts_registry *registry)
{
    for (uint64_t pause = REGISTRY_FIRST_PAUSE_NS; pause <= REGISTRY_LAST_PAUSE_NS; pause *= 2) {
        const uint64_t until = jts_os_now_ns() + pause;
        while (jts_os_now_ns() < until) {
        }
        if (pthread_mutex_trylock(&registry->lock) == 0)
            return;
    }
    pthread_mutex_lock(&registry->lock);
}

void jts_registry_lock(jts_registry *registry)
{
    static _Thread_local char this_thread;
    if (atomic_load_explicit(&registry->holder, memory_order_relaxed) != &this_thread) {
        if (pthread_mutex_trylock(&registry->lock) != 0)
            registry_wait_for_lock(registry);
        atomic_store_explicit(&registry->holder, &this_thread, memory_order_relaxed);
    }
    registry->depth++;
}

void jts_registry_unlock(jts_registry *registry)
{
    if (--registry->depth)
        return;
    atomic_store_explicit(&registry->holder, NULL, memory_order_relaxed);
    pthread_mutex_unlock(&registry->lock);
}

static void registry_age(jts_runtime *runtime)
{
    jts_ranges_reclaim(&runtime->registry->ranges);
    for (jts_retired *item = jts_limbo_age(&runtime->registry->records), *next; item; item = next) {
        next = item->next;
        jts_record_free(runtime, (jts_record *)item);
    }
}

static void registry_reclaim(jts_runtime *runtime)
{
    jts_registry *registry = runtime->registry;
    if (registry->records.fresh_count + registry->ranges.limbo.fresh_count >=
            REGISTRY_RECLAIMS_AT &&
        jts_epoch_advance(&registry->epoch))
        registry_age(runtime);
}

static jts_status registry_begin_change(jts_runtime *runtime)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    jts_registry_lock(runtime->registry);
    if (runtime->registry->depth == 1)
        return JTS_OK;
    jts_registry_unlock(runtime->registry);
    return JTS_FAIL(JTS_ERR_IN_HOOK, "a listener may not add, move or remove code");
}

static jts_status registry_end_change(jts_runtime *runtime, jts_status status)
{
    registry_reclaim(runtime);
    jts_registry_unlock(runtime->registry);
    return status;
}

/* After a sink's system call every pending return is mispredicted, so few frames lie above it. */
#define REGISTRY_INLINE static inline __attribute__((always_inline))

REGISTRY_INLINE void registry_changed(jts_registry *registry, jts_event_type type,
                                      const jts_range *range, jts_addr from, jts_addr to, bool more)
{
    const uint64_t version = atomic_load_explicit(&registry->version, memory_order_relaxed);
    atomic_store_explicit(&registry->version, version + 1, memory_order_release);
    if (!registry->listeners.count)
        return;
    jts_code code;
    jts_code_event event = {.type = type, .from = from, .to = to, .more = more};
    if (range)
        jts_event_describe(&event, range, &code);
    /* One that a listener adds meanwhile has come after this event. */
    const uint64_t earlier = registry->clock++;
    for (size_t i = 0; i < registry->listeners.count; i++)
        if (registry->listeners.items[i].since <= earlier)
            jts_listening_tell(registry->listeners.items[i], &event);
}

static void registry_remove(jts_registry *registry, const jts_range *range, bool more)
{
    jts_ranges_remove(&registry->ranges, range->start);
    jts_functions_unlink(registry, range->record);
    registry_changed(registry, JTS_EVENT_REMOVED, range, 0, 0, more);
    jts_limbo_add(&registry->records, &range->record->retired);
}

/* The registry owns the record if this succeeds. */
REGISTRY_INLINE jts_status registry_add(jts_registry *registry, const jts_code *code,
                                        jts_record *record, bool more)
{
    if (!jts_ranges_reserve(&registry->ranges) || !jts_functions_link(registry, record))
        return JTS_FAIL_MEMORY();
    const jts_range range = {(uintptr_t)code->address, code->size, record};
    record->id = ++registry->last_id;
    for (jts_range evicted; !jts_ranges_insert(&registry->ranges, &range, &evicted);)
        registry_remove(registry, &evicted, true);
    registry_changed(registry, JTS_EVENT_ADDED, &range, 0, 0, more);
    return JTS_OK;
}

/* Only a lack of memory stops a batch part of the way. Its latest code is sure to be there still,
 * so that goes last, and ends the run of events. */
static void registry_take_back(jts_registry *registry, const jts_code *codes, size_t added)
{
    const uint64_t first_id = registry->last_id - added + 1;
    for (size_t i = 0; i < added; i++) {
        jts_range range;
        if (jts_ranges_find(&registry->ranges, (uintptr_t)codes[i].address, &range) &&
            range.record->id == first_id + i)
            registry_remove(registry, &range, i + 1 < added);
    }
}

jts_status jts_code_added(jts_runtime *runtime, const jts_code *code)
{
    if (!code)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the code is NULL");
    JTS_TRY(registry_begin_change(runtime));
    jts_ranges_approach(&runtime->registry->ranges, (uintptr_t)code->address);
    jts_record *record;
    jts_status status = jts_record_create(runtime, code, &record);
    if (status == JTS_OK &&
        (status = registry_add(runtime->registry, code, record, false)) != JTS_OK)
        jts_record_free(runtime, record);
    return registry_end_change(runtime, status);
}

/* `records` has room for `count`. All are checked and made before any is added. */
static jts_status registry_add_all(jts_runtime *runtime, const jts_code *codes,
                                   jts_record **records, size_t count)
{
    jts_registry *registry = runtime->registry;
    jts_status status = JTS_OK;
    size_t created = 0;
    size_t added = 0;
    while (created < count && status == JTS_OK) {
        status = jts_record_create(runtime, &codes[created], &records[created]);
        created += status == JTS_OK;
    }
    while (added < count && status == JTS_OK) {
        status = registry_add(registry, &codes[added], records[added], added + 1 < count);
        added += status == JTS_OK;
        registry_reclaim(runtime);
    }
    if (status != JTS_OK)
        registry_take_back(registry, codes, added);
    for (size_t i = added; i < created; i++)
        jts_record_free(runtime, records[i]);
    return status;
}

jts_status jts_code_added_batch(jts_runtime *runtime, const jts_code *codes, size_t count)
{
    if (!runtime || (count && !codes))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the array of code is NULL");
    if (!count)
        return JTS_OK;
    jts_record **records = calloc(count, sizeof(jts_record *));
    if (!records)
        return JTS_FAIL_MEMORY();
    jts_status status = registry_begin_change(runtime);
    if (status == JTS_OK)
        status = registry_end_change(runtime, registry_add_all(runtime, codes, records, count));
    free(records);
    return status;
}

static jts_status registry_find_start(jts_registry *registry, const char *verb, jts_addr address,
                                      jts_range *range)
{
    if (address > UINTPTR_MAX || !jts_ranges_pick(&registry->ranges, (uintptr_t)address, range))
        return JTS_FAIL(JTS_ERR_NOT_FOUND, "cannot %s unknown code: none is at 0x%" PRIx64, verb,
                        address);
    if (range->start != address)
        return JTS_FAIL(JTS_ERR_NOT_FOUND,
                        "cannot %s unknown code: 0x%" PRIx64
                        " is inside '%s', which starts at 0x%" PRIxPTR,
                        verb, address, jts_record_name(range->record), range->start);
    return JTS_OK;
}

/* What is in the way goes first, so that a listener never finds the code in neither place. */
static jts_status registry_move(jts_runtime *runtime, jts_addr from, jts_addr to)
{
    jts_registry *registry = runtime->registry;
    jts_range old;
    JTS_TRY(registry_find_start(registry, "move", from, &old));
    JTS_TRY(jts_record_check_range(runtime, to, old.size));
    if (from == to) {
        jts_code code;
        jts_record_describe(&old, &code);
        jts_sinks_code_stayed(runtime, old.record->id, &code);
        return JTS_OK;
    }
    if (!jts_ranges_reserve(&registry->ranges))
        return JTS_FAIL_MEMORY();
    const jts_range range = {(uintptr_t)to, old.size, old.record};
    for (jts_range other; jts_ranges_obstacle(&registry->ranges, &range, &other);)
        registry_remove(registry, &other, true);
    jts_ranges_remove(&registry->ranges, old.start);
    (void)jts_ranges_insert(&registry->ranges, &range, &old);
    registry_changed(registry, JTS_EVENT_MOVED, &range, from, to, false);
    return JTS_OK;
}

static jts_status registry_begin_outside_hook(jts_runtime *runtime)
{
    if (runtime && jts_machine_block(runtime->machine)->hook.in_hook)
        return JTS_FAIL_SIGNAL_SAFE(JTS_ERR_IN_HOOK,
                                    "code cannot be moved or removed from inside a hook");
    return registry_begin_change(runtime);
}

jts_status jts_code_moved(jts_runtime *runtime, jts_addr from, jts_addr to)
{
    JTS_TRY(registry_begin_outside_hook(runtime));
    return registry_end_change(runtime, registry_move(runtime, from, to));
}

jts_status jts_code_removed(jts_runtime *runtime, jts_addr address)
{
    JTS_TRY(registry_begin_outside_hook(runtime));
    jts_range range;
    const jts_status status = registry_find_start(runtime->registry, "remove", address, &range);
    if (status == JTS_OK)
        registry_remove(runtime->registry, &range, false);
    return registry_end_change(runtime, status);
}

jts_status jts_function_moved(jts_runtime *runtime, jts_addr from, jts_addr to)
{
    if (!from || !to)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "a function's identity cannot be 0");
    JTS_TRY(registry_begin_change(runtime));
    if (!jts_functions_move(runtime->registry, from, to))
        return registry_end_change(runtime, JTS_FAIL_MEMORY());
    if (from != to)
        registry_changed(runtime->registry, JTS_EVENT_FUNCTION_MOVED, NULL, from, to, false);
    return registry_end_change(runtime, JTS_OK);
}

bool jts_code_overlaps(jts_runtime *runtime, jts_addr address, size_t size)
{
    if (!runtime || address >= UINTPTR_MAX)
        return false;
    const jts_range range = {(uintptr_t)address, JTS_MIN(size, UINTPTR_MAX - (uintptr_t)address),
                             NULL};
    jts_range found;
    jts_registry_lock(runtime->registry);
    const bool overlaps = size && runtime->registry->ranges.count &&
                          jts_ranges_obstacle(&runtime->registry->ranges, &range, &found);
    jts_registry_unlock(runtime->registry);
    return overlaps;
}

static jts_status registry_create(jts_runtime *runtime)
{
    runtime->registry = calloc(1, sizeof *runtime->registry);
    if (!runtime->registry)
        return JTS_FAIL_MEMORY();
    pthread_mutex_init(&runtime->registry->lock, NULL);
    return JTS_OK;
}

static void registry_free_range(const jts_range *range, void *runtime)
{
    jts_record_free(runtime, range->record);
}

static void registry_destroy(jts_runtime *runtime)
{
    jts_registry *registry = runtime->registry;
    jts_recordings_free(runtime);
    jts_sources_free(runtime);
    registry_age(runtime);
    registry_age(runtime);
    jts_ranges_visit(&registry->ranges, registry_free_range, runtime);
    jts_ranges_free(&registry->ranges);
    jts_pool_free(&registry->pool);
    jts_map_free(&registry->file_names);
    jts_map_free(&registry->functions);
    free(registry->listeners.items);
    pthread_mutex_destroy(&registry->lock);
    free(registry);
    runtime->registry = NULL;
}

static void registry_before_fork(jts_runtime *runtime)
{
    jts_registry_lock(runtime->registry);
}

static void registry_after_fork(jts_runtime *runtime, bool in_child)
{
    if (in_child)
        jts_epoch_forget_readers(&runtime->registry->epoch);
    jts_registry_unlock(runtime->registry);
}

const jts_module jts_registry_module = {.create = registry_create,
                                        .destroy = registry_destroy,
                                        .lock = registry_before_fork,
                                        .unlock = registry_after_fork};
