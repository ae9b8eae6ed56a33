/* The usual code map: a std::map under a mutex. */
#ifndef BENCH_ORDERED_MAP_H
#define BENCH_ORDERED_MAP_H

#include <jitscope/code.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ordered_map ordered_map;

ordered_map *ordered_map_create(void);
void ordered_map_destroy(ordered_map *map);
void ordered_map_add(ordered_map *map, const jts_code *code);
bool ordered_map_lookup(ordered_map *map, jts_addr address, jts_code_info *info);
void ordered_map_move(ordered_map *map, jts_addr from, jts_addr to);
void ordered_map_remove(ordered_map *map, jts_addr address);

#ifdef __cplusplus
}
#endif

#endif
