/* Tells one writer when readers, who never wait, can no longer hold what it has unlinked. */
#ifndef JTS_CODE_EPOCH_H
#define JTS_CODE_EPOCH_H

#include <jitscope/base.h>

#include <stdatomic.h>

enum { JTS_EPOCH_LANES = 8 };

/* A zeroed one has no readers. They spread over lanes, each in a cache line of its own. */
typedef struct jts_epoch {
    struct {
        char gap[64];
        atomic_uint readers[2];
    } lanes[JTS_EPOCH_LANES];
    char gap[64];
    atomic_uint side;
} jts_epoch;

/* Both are signal-safe. */
unsigned jts_epoch_enter(jts_epoch *epoch);
void jts_epoch_leave(jts_epoch *epoch, unsigned ticket);

/* What was unlinked before two successful calls is out of every reader's reach. */
bool jts_epoch_advance(jts_epoch *epoch);

/* For a forked child, whose other threads are gone. */
void jts_epoch_forget_readers(jts_epoch *epoch);

/* The first member of whatever waits for readers to leave. */
typedef struct jts_retired {
    struct jts_retired *next;
} jts_retired;

typedef struct jts_limbo {
    jts_retired *fresh;
    jts_retired *aged;
    size_t fresh_count;
} jts_limbo;

static inline void jts_limbo_add(jts_limbo *limbo, jts_retired *item)
{
    item->next = limbo->fresh;
    limbo->fresh = item;
    limbo->fresh_count++;
}

/* Call it once for each advance. Returns the list that may be freed. */
static inline jts_retired *jts_limbo_age(jts_limbo *limbo)
{
    jts_retired *unreachable = limbo->aged;
    *limbo = (jts_limbo){.aged = limbo->fresh};
    return unreachable;
}

#endif
