/* One thread's ticks, on their way from its signal handler to the stream. */
#ifndef JTS_SAMPLE_RING_H
#define JTS_SAMPLE_RING_H

#include "sample/stream.h"

#include <stdatomic.h>

typedef struct jts_ring_tick {
    uint64_t time_ns;
    uint64_t events_before; /* its place among the code events */
    jts_addr callback;
    uint32_t count; /* of identical ticks */
    uint16_t depth;
    uint16_t entry;
    uint32_t state;
    uint32_t stop;
    jts_addr frames[];
} jts_ring_tick;

/* One producer and one consumer. A tick never wraps: the last one may overhang the capacity. */
typedef struct jts_ring {
    uint8_t *bytes;
    size_t capacity; /* a power of two */
    atomic_size_t head;
    atomic_size_t tail;
    atomic_uint lost;
} jts_ring;

jts_status jts_ring_create(jts_ring *ring, size_t least_bytes);
void jts_ring_destroy(jts_ring *ring);

/* Copies the tick, or counts it as lost. Returns whether that made the ring half full.
 * Signal-safe. */
bool jts_ring_push(jts_ring *ring, const jts_tick *tick, uint64_t events_before, unsigned count);

static inline size_t jts_ring_tick_bytes(size_t depth)
{
    return sizeof(jts_ring_tick) + depth * sizeof(jts_addr);
}

static inline jts_ring_tick *jts_ring_at(const jts_ring *ring, size_t position)
{
    return (jts_ring_tick *)(ring->bytes + (position & (ring->capacity - 1)));
}

static inline size_t jts_ring_used(const jts_ring *ring)
{
    return atomic_load_explicit(&ring->head, memory_order_relaxed) -
           atomic_load_explicit(&ring->tail, memory_order_acquire);
}

#endif
