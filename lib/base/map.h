/* A hash table from 64-bit keys to nonzero 64-bit values. A zeroed map is empty. */
#ifndef JTS_BASE_MAP_H
#define JTS_BASE_MAP_H

#include <jitscope/base.h>

typedef struct jts_map_slot {
    uint64_t key;
    uint64_t value; /* 0 in a free slot */
} jts_map_slot;

typedef struct jts_map {
    jts_map_slot *slots;
    size_t count;
    size_t capacity; /* a power of two */
} jts_map;

static inline uint64_t jts_hash_int(uint64_t key)
{
    key = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 32;
}

uint64_t jts_hash_bytes(const void *bytes, size_t size);

/* The key's slot, or the free one where it would go. The map is not empty. */
static inline jts_map_slot *jts_map_probe(const jts_map *map, uint64_t key)
{
    const size_t mask = map->capacity - 1;
    size_t index = (size_t)jts_hash_int(key) & mask;
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

/* 0 if the key is absent. */
static inline uint64_t jts_map_get(const jts_map *map, uint64_t key)
{
    return map->count ? jts_map_probe(map, key)->value : 0;
}

static inline bool jts_map_is_full(const jts_map *map)
{
    return map->count >= map->capacity / 4 * 3;
}

/* Moves the entries into zeroed `slots`. The old ones are the caller's to free. Signal-safe. */
void jts_map_move(jts_map *map, jts_map_slot *slots, size_t capacity);

/* Adds or replaces. False if memory is out. */
bool jts_map_put(jts_map *map, uint64_t key, uint64_t value);

/* Returns the value that the key had. */
uint64_t jts_map_remove(jts_map *map, uint64_t key);

void jts_map_free(jts_map *map);

#endif
