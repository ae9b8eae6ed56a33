#include "base/map.h"

#include <stdlib.h>
#include <string.h>

uint64_t jts_hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = jts_hash_int(size);
    uint64_t word = 0;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = jts_hash_int(hash ^ word);
    }
    for (word = 0; size; size--)
        word = word << 8 | at[size - 1];
    return jts_hash_int(hash ^ word);
}

void jts_map_move(jts_map *map, jts_map_slot *slots, size_t capacity)
{
    const jts_map old = *map;
    *map = (jts_map){.slots = slots, .count = old.count, .capacity = capacity};
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *jts_map_probe(map, old.slots[i].key) = old.slots[i];
}

static bool grow_map(jts_map *map)
{
    const size_t capacity = map->capacity ? map->capacity * 2 : 16;
    jts_map_slot *old = map->slots;
    jts_map_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    jts_map_move(map, slots, capacity);
    free(old);
    return true;
}

bool jts_map_put(jts_map *map, uint64_t key, uint64_t value)
{
    if (jts_map_is_full(map) && !jts_map_get(map, key) && !grow_map(map))
        return false;
    jts_map_slot *slot = jts_map_probe(map, key);
    map->count += !slot->value;
    *slot = (jts_map_slot){key, value};
    return true;
}

uint64_t jts_map_remove(jts_map *map, uint64_t key)
{
    const uint64_t value = jts_map_get(map, key);
    if (!value)
        return 0;

    /* Later slots of the same run move back, so that no probe stops at the hole. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(jts_map_probe(map, key) - map->slots);
    for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
        const size_t home = (size_t)jts_hash_int(map->slots[next].key) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
    return value;
}

void jts_map_free(jts_map *map)
{
    free(map->slots);
    *map = (jts_map){0};
}
