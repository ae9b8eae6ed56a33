/* Which code owns an address at this point in a stream of events. For one thread at a time. A
 * zeroed map is empty. Native symbols can go in a map of their own. */
#ifndef JTS_PROFILE_CODE_MAP_H
#define JTS_PROFILE_CODE_MAP_H

#include "base/array.h"
#include "base/map.h"

#include <jitscope/profile.h>

/* A symbol, and its index in the last profile that met it. Zero `profile` after changing it. */
typedef struct jts_named {
    jts_symbol symbol;
    uint64_t profile;
    uint32_t index;
} jts_named;

/* What the tiers of a function share. It lives as long as any of its code does. */
typedef struct jts_mapped_function {
    jts_addr address;
    uint64_t id;
    size_t code_count;
    uint64_t user; /* the feeder's own; starts at 0 */
} jts_mapped_function;

typedef struct jts_mapped_inline {
    uint32_t offset;
    uint32_t size;
    uint32_t outer; /* 1 + the index of the range around it, or 0 */
    jts_named named;
} jts_mapped_inline;

/* Valid until it is removed or evicted. */
typedef struct jts_code_entry {
    jts_addr start;
    uint64_t size;
    uint64_t user;                 /* the feeder's own; starts at 0 */
    jts_mapped_function *function; /* or NULL */
    jts_named named;
    jts_line *lines;
    size_t line_count;
    jts_mapped_inline *inlined; /* by offset, outer ones first */
    size_t inlined_count;
    struct jts_code_entry *next_spare;
} jts_code_entry;

enum { JTS_CODE_MAP_CACHE_SIZE = 1 << 14 };

typedef struct jts_code_map {
    JTS_ARRAY(struct jts_code_run *) runs;
    /* Hints, which need no invalidation: a dead entry is kept as a spare, with no size. */
    jts_code_entry **cache;
    jts_code_entry *spares;
    jts_map functions;
    uint64_t last_function_id;
} jts_code_map;

void jts_code_map_free(jts_code_map *map);

/* Copies the name, file, line, kind, tier, token, function, lines and inlined ranges, and evicts
 * what the code overlaps. The range is not empty and does not wrap. NULL if memory is out. The
 * caller may then adjust the numbers in entry->named.symbol, such as its column or kind. */
jts_code_entry *jts_code_map_add(jts_code_map *map, const jts_code *code);

/* Replaces the entry's tables with copies of code's `lines` and `inlined`. False if memory is out.
 */
bool jts_code_entry_set_positions(jts_code_entry *entry, const jts_code *code);

/* `from` and `start` are first bytes. JTS_ERR_NOT_FOUND and JTS_ERR_WRAPPED_RANGE set no message.
 * After JTS_ERR_MEMORY the code is gone. */
jts_status jts_code_map_move(jts_code_map *map, jts_addr from, jts_addr to);
bool jts_code_map_remove(jts_code_map *map, jts_addr start);

/* Removes all that overlaps a range, which is not empty. */
void jts_code_map_evict(jts_code_map *map, jts_addr start, uint64_t size);

/* An unknown function is ignored. */
void jts_code_map_move_function(jts_code_map *map, jts_addr from, jts_addr to);
jts_mapped_function *jts_code_map_function(const jts_code_map *map, jts_addr address);

jts_code_entry *jts_code_map_search(const jts_code_map *map, jts_addr address);

/* NULL if no code holds the address. */
static inline jts_code_entry *jts_code_map_find(jts_code_map *map, jts_addr address)
{
    if (!map->cache)
        return NULL;
    jts_code_entry **hint = &map->cache[jts_hash_int(address) % JTS_CODE_MAP_CACHE_SIZE];
    if (*hint && address - (*hint)->start < (*hint)->size)
        return *hint;
    jts_code_entry *entry = jts_code_map_search(map, address);
    if (entry)
        *hint = entry;
    return entry;
}

/* 0 if unknown. */
uint32_t jts_code_entry_line(const jts_code_entry *entry, jts_addr address);

/* 1 + the index of the innermost inlined range that holds the address, or 0. */
uint32_t jts_code_entry_inline(const jts_code_entry *entry, jts_addr address);

#endif
