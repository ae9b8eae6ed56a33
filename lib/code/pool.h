/* Small blocks for one thread at a time. Page faults and TLB misses are most of what a large
 * registry costs, so a large pool lies in huge pages. */
#ifndef JTS_CODE_POOL_H
#define JTS_CODE_POOL_H

#include "code/epoch.h"

enum { JTS_POOL_GRAIN = 16, JTS_POOL_MOST_BYTES = 544 };

/* A zeroed one is empty. */
typedef struct jts_pool {
    char *unused;
    size_t unused_bytes;
    jts_retired *small_chunks;
    size_t small_chunk_bytes;
    jts_retired *huge_chunks;
    jts_retired *free[JTS_POOL_MOST_BYTES / JTS_POOL_GRAIN + 1]; /* by size */
} jts_pool;

/* Of any size: the heap serves larger ones. NULL if memory is out. */
void *jts_pool_take(jts_pool *pool, size_t size);
void jts_pool_give(jts_pool *pool, void *block, size_t size);

/* Once every block has been given back. */
void jts_pool_free(jts_pool *pool);

#endif
