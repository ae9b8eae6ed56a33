/* Listeners run under the registry's lock, which is what gives all of them one order. */
#include "base/error.h"
#include "code/state.h"

typedef struct listener_replay {
    jts_registry *registry;
    size_t slot;
    uint64_t since;
    size_t left;
} listener_replay;

static void replay_range(const jts_range *range, void *user)
{
    listener_replay *replay = user;
    jts_code code;
    jts_code_event event = {.type = JTS_EVENT_ADDED, .more = --replay->left != 0};
    jts_event_describe(&event, range, &code);
    /* It may have removed itself, and another may have its slot. */
    const jts_registry *registry = replay->registry;
    if (replay->slot < registry->listeners.count &&
        registry->listeners.items[replay->slot].since == replay->since)
        jts_listening_tell(registry->listeners.items[replay->slot], &event);
}

/* The count of listeners if there is no such one. */
static size_t listener_slot(const jts_registry *registry, jts_listener listener, const void *user)
{
    size_t slot = 0;
    while (slot < registry->listeners.count &&
           (registry->listeners.items[slot].listener != listener ||
            registry->listeners.items[slot].user != user))
        slot++;
    return slot;
}

static jts_status listener_add_locked(jts_registry *registry, jts_listener listener, void *user,
                                      bool existing)
{
    if (listener_slot(registry, listener, user) < registry->listeners.count)
        return JTS_FAIL(JTS_ERR_BUSY, "that listener is already added with that user pointer");
    const size_t slot = listener_slot(registry, NULL, NULL);
    if (slot == registry->listeners.count &&
        !JTS_ARRAY_PUSH(&registry->listeners, (jts_listening){0}))
        return JTS_FAIL_MEMORY();
    listener_replay replay = {registry, slot, ++registry->clock, registry->ranges.count};
    registry->listeners.items[slot] = (jts_listening){listener, user, replay.since};
    if (existing)
        jts_ranges_visit(&registry->ranges, replay_range, &replay);
    return JTS_OK;
}

jts_status jts_listener_add(jts_runtime *runtime, jts_listener listener, void *user, bool existing)
{
    if (!runtime || !listener)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the listener is NULL");
    jts_registry_lock(runtime->registry);
    const jts_status status = listener_add_locked(runtime->registry, listener, user, existing);
    jts_registry_unlock(runtime->registry);
    return status;
}

jts_status jts_listener_remove(jts_runtime *runtime, jts_listener listener, void *user)
{
    if (!runtime || !listener)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the listener is NULL");
    jts_registry *registry = runtime->registry;
    jts_registry_lock(registry);
    const size_t slot = listener_slot(registry, listener, user);
    const bool found = slot < registry->listeners.count;
    if (found)
        registry->listeners.items[slot] = (jts_listening){0};
    while (registry->listeners.count &&
           !registry->listeners.items[registry->listeners.count - 1].listener)
        registry->listeners.count--;
    jts_registry_unlock(registry);
    return found ? JTS_OK
                 : JTS_FAIL(JTS_ERR_NOT_FOUND, "that listener is not added with that user pointer");
}
