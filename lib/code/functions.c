/* The index from a function's identity to the code of its tiers. */
#include "base/util.h"
#include "code/state.h"

static jts_addr record_function(const jts_record *record)
{
    return atomic_load_explicit(&record->function, memory_order_relaxed);
}

bool jts_functions_link(jts_registry *registry, jts_record *record)
{
    const jts_addr function = record_function(record);
    if (!registry->functions_indexed || !function)
        return true;
    jts_record *first = jts_pointer(jts_map_get(&registry->functions, function));
    if (!jts_map_put(&registry->functions, function, jts_address(record)))
        return false;
    record->previous = NULL;
    record->next = first;
    if (first)
        first->previous = record;
    return true;
}

void jts_functions_unlink(jts_registry *registry, jts_record *record)
{
    const jts_addr function = registry->functions_indexed ? record_function(record) : 0;
    if (!function)
        return;
    if (record->next)
        record->next->previous = record->previous;
    if (record->previous)
        record->previous->next = record->next;
    else if (record->next)
        jts_map_probe(&registry->functions, function)->value = jts_address(record->next);
    else
        jts_map_remove(&registry->functions, function);
}

static void functions_index_range(const jts_range *range, void *user)
{
    jts_registry *registry = user;
    if (!jts_functions_link(registry, range->record)) {
        jts_map_free(&registry->functions);
        registry->functions_indexed = false;
    }
}

bool jts_functions_move(jts_registry *registry, jts_addr from, jts_addr to)
{
    if (!registry->functions_indexed) {
        registry->functions_indexed = true;
        jts_ranges_visit(&registry->ranges, functions_index_range, registry);
    }
    /* The old key goes first, so the map never has to grow for the new one. */
    jts_record *record = jts_pointer(jts_map_remove(&registry->functions, from));
    for (jts_record *next; record; record = next) {
        next = record->next;
        atomic_store_explicit(&record->function, to, memory_order_relaxed);
        (void)jts_functions_link(registry, record);
    }
    return registry->functions_indexed;
}
