#include "code/pool.h"

#include "base/util.h"
#include "os/pages.h"
#include "os/system.h"

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
enum { POOL_SERVES_BELOW = 1 }; /* so that the sanitizer sees every block */
#else
enum { POOL_SERVES_BELOW = JTS_POOL_MOST_BYTES + 1 };
#endif

enum { POOL_FIRST_CHUNK_BYTES = 4096, POOL_LAST_SMALL_CHUNK_BYTES = 16 << 10 };

static void pool_push(jts_retired **list, void *block)
{
    jts_retired *item = block;
    item->next = *list;
    *list = item;
}

static bool pool_grow(jts_pool *pool)
{
    const bool huge = pool->small_chunk_bytes >= JTS_HUGE_PAGE_BYTES;
    const size_t size = huge ? JTS_HUGE_PAGE_BYTES
                             : JTS_MIN(pool->small_chunk_bytes + POOL_FIRST_CHUNK_BYTES,
                                       POOL_LAST_SMALL_CHUNK_BYTES);
    char *chunk = huge ? jts_os_map_huge() : malloc(size);
    if (!chunk)
        return false;
    pool_push(huge ? &pool->huge_chunks : &pool->small_chunks, chunk);
    pool->small_chunk_bytes += huge ? 0 : size;
    pool->unused = chunk + JTS_POOL_GRAIN;
    pool->unused_bytes = size - JTS_POOL_GRAIN;
    return true;
}

static size_t pool_grains(size_t size)
{
    return (size + JTS_POOL_GRAIN - 1) / JTS_POOL_GRAIN;
}

void *jts_pool_take(jts_pool *pool, size_t size)
{
    if (size >= POOL_SERVES_BELOW)
        return malloc(size);
    jts_retired *block = pool->free[pool_grains(size)];
    if (block) {
        pool->free[pool_grains(size)] = block->next;
        return block;
    }
    size = pool_grains(size) * JTS_POOL_GRAIN;
    if (size > pool->unused_bytes && !pool_grow(pool))
        return NULL;
    pool->unused += size;
    pool->unused_bytes -= size;
    __builtin_prefetch(pool->unused + 256, true);
    return pool->unused - size;
}

void jts_pool_give(jts_pool *pool, void *block, size_t size)
{
    if (size >= POOL_SERVES_BELOW)
        free(block);
    else
        pool_push(&pool->free[pool_grains(size)], block);
}

void jts_pool_free(jts_pool *pool)
{
    for (jts_retired *chunk = pool->small_chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    for (jts_retired *chunk = pool->huge_chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        jts_os_unmap(chunk, JTS_HUGE_PAGE_BYTES);
    }
}
