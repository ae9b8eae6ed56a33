/* Merges the rings with the code events. A tick holds the number of events queued before it, so
 * their order rests on no clock. */
#include "sample/state.h"

#include <stdlib.h>

typedef struct jts_pending_tick {
    const jts_ring_tick *tick;
    jts_thread *thread;
    size_t position;
} jts_pending_tick;

static void deliver_tick(const jts_sampler *sampler, const jts_pending_tick *pending)
{
    const jts_ring_tick *kept = pending->tick;
    const jts_tick tick = {.time_ns = kept->time_ns,
                           .thread = pending->thread->id,
                           .state = (jts_vm_state)kept->state,
                           .stop = (jts_walk_stop)kept->stop,
                           .callback = kept->callback,
                           .frames = kept->frames,
                           .depth = kept->depth,
                           .entry = kept->entry};
    for (const jts_subscription *to = sampler->subscriptions; to; to = to->next)
        if (tick.time_ns >= to->from_ns && tick.time_ns <= to->until_ns)
            for (uint32_t i = 0; i < kept->count; i++)
                to->subscriber->tick(&tick, to->user);
    atomic_store_explicit(&pending->thread->ring.tail,
                          pending->position + jts_ring_tick_bytes(kept->depth),
                          memory_order_release);
}

/* Returns how many ticks it had to drop for want of memory. */
static uint64_t gather_ticks(jts_sampler *sampler, jts_thread *thread, uint64_t horizon)
{
    jts_ring *ring = &thread->ring;
    jts_thread_await_tick(thread);
    const size_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    const size_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    const size_t most = (head - tail) / jts_ring_tick_bytes(1);
    const bool has_room = JTS_ARRAY_RESERVE(&sampler->pending, sampler->pending.count + most);
    uint64_t dropped = 0;
    size_t position = tail;
    while (position != head && jts_ring_at(ring, position)->events_before <= horizon) {
        const jts_ring_tick *tick = jts_ring_at(ring, position);
        if (has_room)
            sampler->pending.items[sampler->pending.count++] =
                (jts_pending_tick){tick, thread, position};
        else
            dropped += tick->count;
        position += jts_ring_tick_bytes(tick->depth);
    }
    if (!has_room)
        atomic_store_explicit(&ring->tail, position, memory_order_release);
    return dropped;
}

/* It keeps each ring's own order. */
static int compare_pending_ticks(const void *left, const void *right)
{
    const jts_pending_tick *a = left;
    const jts_pending_tick *b = right;
    if (a->tick->events_before != b->tick->events_before)
        return a->tick->events_before < b->tick->events_before ? -1 : 1;
    if (a->tick->time_ns != b->tick->time_ns)
        return a->tick->time_ns < b->tick->time_ns ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread->id < b->thread->id ? -1 : 1;
    return (ptrdiff_t)(a->position - b->position) < 0 ? -1 : 1;
}

/* Collects, in order, the ticks that come before the first event that is still queued. */
static jts_stream_totals gather_batch(jts_sampler *sampler, uint64_t horizon)
{
    jts_stream_totals batch = {0};
    size_t rings_with_ticks = 0;
    sampler->pending.count = 0;
    for (jts_thread *thread = sampler->threads; thread; thread = thread->next) {
        if (!thread->ring.bytes)
            continue;
        const size_t before = sampler->pending.count;
        batch.lost_ticks += gather_ticks(sampler, thread, horizon);
        batch.lost_ticks += atomic_exchange(&thread->ring.lost, 0);
        rings_with_ticks += sampler->pending.count > before;
        const uint64_t cpu_ns = jts_os_thread_cpu_ns(thread->id);
        if (cpu_ns > thread->cpu_counted_ns) {
            batch.cpu_ns += cpu_ns - thread->cpu_counted_ns;
            thread->cpu_counted_ns = cpu_ns;
        }
    }
    if (rings_with_ticks > 1)
        qsort(sampler->pending.items, sampler->pending.count, sizeof(jts_pending_tick),
              compare_pending_ticks);
    return batch;
}

void jts_stream_deliver(jts_sampler *sampler)
{
    if (!sampler->subscriptions)
        return;
    jts_event_queue *events = &sampler->events;
    const uint64_t horizon = jts_event_queue_take(events);
    const jts_stream_totals batch = gather_batch(sampler, horizon);
    (void)jts_stream_refresh_libraries(sampler); /* the next batch tries again */
    for (size_t i = 0; i < sampler->pending.count; i++) {
        jts_event_queue_deliver(events, sampler->pending.items[i].tick->events_before);
        deliver_tick(sampler, &sampler->pending.items[i]);
    }
    jts_event_queue_deliver(events, horizon);

    for (jts_subscription *to = sampler->subscriptions; to; to = to->next) {
        to->totals.lost_ticks += batch.lost_ticks;
        to->totals.lost_events += atomic_exchange(&to->lost_events, 0);
        to->totals.cpu_ns += batch.cpu_ns;
        to->totals.options = sampler->options;
        to->subscriber->drained(&to->totals, to->user);
    }
}

void jts_stream_flush(jts_sampler *sampler)
{
    jts_stream_drain(sampler->runtime, NULL, NULL);
}

void jts_stream_await(jts_runtime *runtime)
{
    jts_worker_await_job(&runtime->sampler->worker);
}

void jts_stream_drain(jts_runtime *runtime, void (*action)(void *user), void *user)
{
    pthread_mutex_lock(&runtime->sampler->delivery);
    jts_stream_deliver(runtime->sampler);
    if (action)
        action(user);
    pthread_mutex_unlock(&runtime->sampler->delivery);
}

void jts_stream_free_buffers(jts_sampler *sampler)
{
    jts_writer_free(&sampler->events.queued);
    jts_writer_free(&sampler->events.taken);
    free(sampler->pending.items);
    sampler->pending.items = NULL;
    sampler->pending.capacity = 0;
    jts_library_list_free(&sampler->libraries);
}
