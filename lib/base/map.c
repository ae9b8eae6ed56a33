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

static bool grow_map(jts_map *map)
{
    jts_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *jts_map_probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool jts_map_put(jts_map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 4 * 3 && !jts_map_get(map, key) && !grow_map(map))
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
