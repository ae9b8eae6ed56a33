#include "sample/ring.h"

#include "base/error.h"
#include "base/util.h"
#include "os/system.h"

_Static_assert(ATOMIC_INT_LOCK_FREE == 2 && ATOMIC_LONG_LOCK_FREE == 2, "handlers cannot lock");

static size_t ring_mapped_bytes(const jts_ring *ring)
{
    return ring->capacity + jts_ring_tick_bytes(JTS_SAMPLE_MAX_FRAMES);
}

jts_status jts_ring_create(jts_ring *ring, size_t least_bytes)
{
    *ring = (jts_ring){.capacity = 1};
    while (ring->capacity < least_bytes)
        ring->capacity *= 2;
    ring->bytes = jts_os_map(ring_mapped_bytes(ring));
    return ring->bytes ? JTS_OK : JTS_FAIL_MEMORY();
}

void jts_ring_destroy(jts_ring *ring)
{
    jts_os_unmap(ring->bytes, ring_mapped_bytes(ring));
    *ring = (jts_ring){0};
}

bool jts_ring_push(jts_ring *ring, const jts_tick *tick, uint64_t events_before, unsigned count)
{
    const size_t size = jts_ring_tick_bytes(tick->depth);
    const size_t used = jts_ring_used(ring);
    if (used + size > ring->capacity) {
        atomic_fetch_add_explicit(&ring->lost, count, memory_order_relaxed);
        return false;
    }
    const size_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    jts_ring_tick *slot = jts_ring_at(ring, head);
    *slot = (jts_ring_tick){.time_ns = tick->time_ns,
                            .events_before = events_before,
                            .callback = tick->callback,
                            .count = count,
                            .depth = (uint16_t)tick->depth,
                            .entry = (uint16_t)tick->entry,
                            .state = tick->state,
                            .stop = tick->stop};
    memcpy(slot->frames, tick->frames, tick->depth * sizeof(jts_addr));
    atomic_store_explicit(&ring->head, head + size, memory_order_release);
    return used <= ring->capacity / 2 && used + size > ring->capacity / 2;
}
