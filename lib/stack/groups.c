/* Up to version 12, libgcc walks a list for every search and every removal, so 200,000 functions
 * cannot each be registered. It also searches only the table that starts nearest below an address,
 * so tables must not interleave. Hence groups: runs of neighbouring functions, each one table.
 *
 * Another thread may be unwinding at any time. So a table that is registered never changes, and its
 * successor is registered before it goes. Unwinders with an index are given each function alone.
 */
#include "stack/groups.h"

#include "base/util.h"
#include "os/system.h"

#include <stdlib.h>

enum {
    /* Until there are this many, a group spans no page that someone else's code might be on. */
    GROUPS_KEPT_APART = 256,
    GROUP_LEAST_CAPACITY = 256,
    GROUP_PAGE_BYTES = 4096
};

/* libgcc reads an object for a moment after it lets go of its lock. */
static const uint64_t object_grace_ns = 5000000000;

typedef struct jts_unwind_object {
    jts_unwinder_object words;
    struct jts_unwind_object *next;
    uint64_t retired_ns;
} jts_unwind_object;

typedef struct jts_unwind_group {
    void **table; /* each entry's section, by address and then owner; NULL ends it */
    size_t count;
    jts_unwind_object *object;
} jts_unwind_group;

static jts_unwind_entry *group_entry(const jts_unwind_group *group, size_t index)
{
    return (jts_unwind_entry *)((char *)group->table[index] - offsetof(jts_unwind_entry, section));
}

static bool entry_follows(const jts_unwind_entry *entry, const void *owner, uintptr_t address)
{
    return entry->address != address ? entry->address > address
                                     : (uintptr_t)entry->owner > (uintptr_t)owner;
}

/* How many groups start at or before the place. */
static size_t groups_up_to(const jts_unwind_groups *groups, const void *owner, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = groups->list.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (entry_follows(group_entry(&groups->list.items[middle], 0), owner, address))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static size_t entries_up_to(const jts_unwind_group *group, const void *owner, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = group->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (entry_follows(group_entry(group, middle), owner, address))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void group_free(jts_unwind_group *group)
{
    free((void *)group->table);
    free(group->object);
}

static bool group_allocate(jts_unwind_group *group, size_t count)
{
    *group = (jts_unwind_group){reallocarray(NULL, count + 1, sizeof(void *)), count,
                                malloc(sizeof *group->object)};
    if (!group->table || !group->object) {
        group_free(group);
        return false;
    }
    group->table[count] = NULL;
    return true;
}

static void group_copy(jts_unwind_group *to, size_t at, const jts_unwind_group *from, size_t first,
                       size_t end)
{
    if (end > first)
        memmove((void *)(to->table + at), (void *)(from->table + first),
                (end - first) * sizeof(void *));
}

static void group_register(const jts_unwind_groups *groups, const jts_unwind_group *group)
{
    if (groups->unwinder.add_table)
        groups->unwinder.add_table((void *)group->table, &group->object->words);
}

static void free_oldest_object(jts_unwind_groups *groups)
{
    jts_unwind_object *oldest = groups->oldest_retired;
    groups->oldest_retired = oldest->next;
    free(oldest);
}

static void retire_unwind_object(jts_unwind_groups *groups, jts_unwind_object *object)
{
    const uint64_t now = jts_os_now_ns();
    while (groups->oldest_retired && now - groups->oldest_retired->retired_ns > object_grace_ns)
        free_oldest_object(groups);
    object->retired_ns = now;
    object->next = NULL;
    *(groups->oldest_retired ? &groups->newest_retired->next : &groups->oldest_retired) = object;
    groups->newest_retired = object;
}

static void group_deregister(const jts_unwind_groups *groups, const jts_unwind_group *group)
{
    if (groups->unwinder.add_table)
        groups->unwinder.remove_table((void *)group->table);
}

/* Frees a group that has been registered. */
static void group_discard(jts_unwind_groups *groups, jts_unwind_group *group)
{
    if (groups->unwinder.add_table && jts_os_unwinder_has_searched(&group->object->words)) {
        retire_unwind_object(groups, group->object);
        group->object = NULL;
    }
    group_free(group);
}

static void group_replace(jts_unwind_groups *groups, size_t index, const jts_unwind_group *with)
{
    jts_unwind_group *group = &groups->list.items[index];
    group_register(groups, with);
    group_deregister(groups, group);
    group_discard(groups, group);
    *group = *with;
}

/* The list has room. */
static void groups_insert(jts_unwind_groups *groups, size_t index, const jts_unwind_group *group)
{
    jts_unwind_group *at = groups->list.items + index;
    memmove(at + 1, at, (groups->list.count++ - index) * sizeof *at);
    *at = *group;
    group_register(groups, group);
}

static bool group_is_full(const jts_unwind_groups *groups, const jts_unwind_group *group)
{
    return group->count >= JTS_MAX(groups->list.count, (size_t)GROUP_LEAST_CAPACITY);
}

static bool group_split(jts_unwind_groups *groups, size_t index)
{
    const jts_unwind_group *whole = &groups->list.items[index];
    const size_t half = whole->count / 2;
    jts_unwind_group lower;
    jts_unwind_group upper;
    if (!group_allocate(&lower, half))
        return false;
    if (!group_allocate(&upper, whole->count - half)) {
        group_free(&lower);
        return false;
    }
    group_copy(&lower, 0, whole, 0, half);
    group_copy(&upper, 0, whole, half, whole->count);
    groups_insert(groups, index + 1, &upper);
    group_replace(groups, index, &lower);
    return true;
}

static bool group_add(jts_unwind_groups *groups, size_t index, size_t at, jts_unwind_entry *entry)
{
    const jts_unwind_group *old = &groups->list.items[index];
    jts_unwind_group grown;
    if (!group_allocate(&grown, old->count + 1))
        return false;
    group_copy(&grown, 0, old, 0, at);
    grown.table[at] = entry->section;
    group_copy(&grown, at + 1, old, at, old->count);
    group_replace(groups, index, &grown);
    return true;
}

/* Whether the group may stretch over the gap between two entries, one of which is its own. */
static bool group_may_span(const jts_unwind_groups *groups, const jts_unwind_group *group,
                           const jts_unwind_entry *lower, const jts_unwind_entry *upper)
{
    const uintptr_t last_page = (lower->address + lower->size - 1) / GROUP_PAGE_BYTES;
    return !group_is_full(groups, group) && (groups->list.count >= GROUPS_KEPT_APART ||
                                             upper->address / GROUP_PAGE_BYTES <= last_page + 1);
}

static bool groups_place(jts_unwind_groups *groups, jts_unwind_entry *entry)
{
    if (!JTS_ARRAY_RESERVE(&groups->list, groups->list.count + 1))
        return false;
    const size_t next = groups_up_to(groups, entry->owner, entry->address);
    if (next) {
        const jts_unwind_group *before = &groups->list.items[next - 1];
        const size_t at = entries_up_to(before, entry->owner, entry->address);
        if (at < before->count && group_is_full(groups, before))
            return group_split(groups, next - 1) && groups_place(groups, entry);
        if (at < before->count ||
            group_may_span(groups, before, group_entry(before, at - 1), entry))
            return group_add(groups, next - 1, at, entry);
    }
    const jts_unwind_group *after = &groups->list.items[next];
    if (next < groups->list.count && group_may_span(groups, after, entry, group_entry(after, 0)))
        return group_add(groups, next, 0, entry);
    jts_unwind_group alone;
    if (!group_allocate(&alone, 1))
        return false;
    alone.table[0] = entry->section;
    groups_insert(groups, next, &alone);
    return true;
}

bool jts_unwind_groups_add(jts_unwind_groups *groups, jts_unwind_entry *entry)
{
    if (!groups_place(groups, entry))
        return false;
    if (!groups->unwinder.add_table)
        groups->unwinder.add_fde(entry->section + entry->fde);
    return true;
}

/* Takes out the entries from `first` up to `end`, and frees them. */
static void group_remove(jts_unwind_groups *groups, size_t index, size_t first, size_t end)
{
    jts_unwind_group *group = &groups->list.items[index];
    const size_t left = group->count - (end - first);
    jts_unwind_group shrunk;
    const bool succeeded = left && group_allocate(&shrunk, left);
    if (succeeded) {
        group_copy(&shrunk, 0, group, 0, first);
        group_copy(&shrunk, first, group, end, group->count);
        group_register(groups, &shrunk);
    }
    group_deregister(groups, group);
    for (size_t i = first; i < end; i++) {
        jts_unwind_entry *entry = group_entry(group, i);
        if (!groups->unwinder.add_table)
            groups->unwinder.remove_fde(entry->section + entry->fde);
        free(entry);
    }
    if (left && !succeeded) {
        /* With no memory for a successor, the table is missing for a moment. */
        group_copy(group, first, group, end, group->count + 1);
        group->count = left;
        group_register(groups, group);
        return;
    }
    group_discard(groups, group);
    if (succeeded)
        *group = shrunk;
    else
        memmove(group, group + 1, (--groups->list.count - index) * sizeof *group);
}

void jts_unwind_groups_remove(jts_unwind_groups *groups, const void *owner, uintptr_t address)
{
    const size_t next = groups_up_to(groups, owner, address);
    if (!next)
        return;
    const jts_unwind_group *group = &groups->list.items[next - 1];
    const size_t end = entries_up_to(group, owner, address);
    const jts_unwind_entry *entry = group_entry(group, end - 1);
    if (entry->owner == owner && entry->address == address)
        group_remove(groups, next - 1, end - 1, end);
}

void jts_unwind_groups_remove_all(jts_unwind_groups *groups, const void *owner)
{
    for (size_t index = groups->list.count; index--;) {
        const jts_unwind_group *group = &groups->list.items[index];
        for (size_t end = group->count; end;) {
            size_t first = end;
            while (first && group_entry(group, first - 1)->owner == owner)
                first--;
            if (first < end)
                group_remove(groups, index, first, end);
            end = first ? first - 1 : 0;
        }
    }
    if (groups->list.count)
        return;
    /* With no function left, no search can be about to read an object. */
    while (groups->oldest_retired)
        free_oldest_object(groups);
    free(groups->list.items);
    groups->list.items = NULL;
    groups->list.capacity = 0;
}
