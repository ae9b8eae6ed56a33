/* Disjoint address ranges, with one writer and any number of readers that never wait or retry. */
#ifndef JTS_CODE_RANGES_H
#define JTS_CODE_RANGES_H

#include "code/pool.h"

/* Not empty, and start + size does not overflow. */
typedef struct jts_range {
    uintptr_t start;
    size_t size;
    struct jts_record *record;
} jts_range;

/* A zeroed one is empty. */
typedef struct jts_ranges {
    struct jts_range_node *_Atomic root;
    char padding[64]; /* readers need nothing below */
    size_t count;
    jts_limbo limbo;
    jts_retired *spares;
    size_t spare_count;
    jts_pool nodes;
    /* The leaf of the latest insertion, or NULL, and its addresses. The next often goes there. */
    struct jts_range_node *recent;
    uintptr_t recent_floor;
    uintptr_t recent_limit;
    /* Where jts_ranges_pick found its range, or NULL. */
    struct jts_range_node *picked;
    unsigned picked_slot;
} jts_ranges;

/* Signal-safe, inside an epoch. It finds any range that is there for the whole of the call. */
bool jts_ranges_find(const jts_ranges *ranges, uintptr_t address, jts_range *found);

/* The same for the writer, who can then remove the range without a second search. */
bool jts_ranges_pick(jts_ranges *ranges, uintptr_t address, jts_range *found);

/* Sets aside the memory for one insertion. False if memory is out. */
bool jts_ranges_reserve(jts_ranges *ranges);

/* Starts to fetch what an insertion at `address` will read, so that other work can hide the wait.
 */
void jts_ranges_approach(jts_ranges *ranges, uintptr_t address);

/* Finds the lowest range of another record that overlaps `range`. */
bool jts_ranges_obstacle(jts_ranges *ranges, const jts_range *range, jts_range *obstacle);

/* False, with the obstacle, if there is one. */
bool jts_ranges_insert(jts_ranges *ranges, const jts_range *range, jts_range *obstacle);

/* A range starts at `start`. */
void jts_ranges_remove(jts_ranges *ranges, uintptr_t start);

/* In ascending order. */
typedef void (*jts_range_visitor)(const jts_range *range, void *user);
void jts_ranges_visit(const jts_ranges *ranges, jts_range_visitor visit, void *user);

/* Call it once for each advance of the readers' epoch. */
void jts_ranges_reclaim(jts_ranges *ranges);

void jts_ranges_free(jts_ranges *ranges);

#endif
