/* Code events, from the JIT's thread to the one that delivers them. */
#include "sample/state.h"

#include "os/system.h"

/* Past these, the JIT wakes the background thread, and then also slows down for it. */
enum { QUEUE_WAKE_BYTES = 512 << 10, QUEUE_SLOW_BYTES = 16 << 20 };

/* Its inlined ranges, lines and strings follow. Until delivery a pointer only says "not NULL". */
typedef struct queued_event {
    size_t bytes;
    jts_subscription *to;
    uint64_t time_ns;
    jts_code_event event;
    jts_code code;
} queued_event;

static void queue_text(jts_writer *out, const char *text)
{
    if (text)
        jts_put_string(out, text);
}

static void unqueue_text(const char **text, const char **at)
{
    if (*text) {
        *text = *at;
        *at += strlen(*at) + 1;
    }
}

static bool put_queued_event(jts_writer *out, const queued_event *queued)
{
    const jts_code *code = &queued->code;
    const size_t start = out->size;
    jts_put(out, queued, sizeof *queued);
    jts_put(out, code->inlined, code->inlined_count * sizeof *code->inlined);
    jts_put(out, code->lines, code->line_count * sizeof *code->lines);
    queue_text(out, code->name);
    queue_text(out, code->file);
    for (size_t i = 0; i < code->inlined_count; i++) {
        queue_text(out, code->inlined[i].name);
        queue_text(out, code->inlined[i].file);
    }
    jts_put_padding(out, _Alignof(queued_event), 0);
    if (out->status != JTS_OK) {
        out->status = JTS_OK;
        out->size = start;
        return false;
    }
    ((queued_event *)(out->bytes + start))->bytes = out->size - start;
    return true;
}

/* While no thread is attached there is no background thread, and no tick to keep in order. */
static void deliver_unattended_events(jts_sampler *sampler)
{
    if (atomic_load(&sampler->worker.running) || pthread_mutex_trylock(&sampler->delivery))
        return;
    if (!sampler->threads)
        jts_event_queue_deliver(&sampler->events, jts_event_queue_take(&sampler->events));
    pthread_mutex_unlock(&sampler->delivery);
}

void jts_stream_queue_event(const jts_code_event *event, void *subscription)
{
    queued_event queued = {.to = subscription, .time_ns = jts_os_now_ns(), .event = *event};
    if (event->code)
        queued.code = *event->code;
    queued.code.frame = NULL;
    queued.code.entry_site = (jts_site){0};
    if (event->type != JTS_EVENT_ADDED)
        queued.code.line_count = queued.code.inlined_count = 0;

    jts_sampler *sampler = queued.to->sampler;
    jts_event_queue *queue = &sampler->events;
    pthread_mutex_lock(&queue->lock);
    const size_t before = queue->queued.size;
    if (put_queued_event(&queue->queued, &queued))
        atomic_fetch_add(&queue->count, 1);
    else
        atomic_fetch_add(&queued.to->lost_events, 1);
    const size_t after = queue->queued.size;
    pthread_mutex_unlock(&queue->lock);
    if (before < QUEUE_WAKE_BYTES && after >= QUEUE_WAKE_BYTES)
        jts_worker_wake(&sampler->worker);
    if (after >= QUEUE_WAKE_BYTES)
        deliver_unattended_events(sampler);
    if (before > QUEUE_SLOW_BYTES)
        jts_os_pause();
}

uint64_t jts_event_queue_take(jts_event_queue *queue)
{
    jts_writer emptied = queue->taken;
    emptied.size = 0;
    queue->next = 0;
    pthread_mutex_lock(&queue->lock);
    queue->taken = queue->queued;
    queue->queued = emptied;
    const uint64_t count = atomic_load(&queue->count);
    pthread_mutex_unlock(&queue->lock);
    return count;
}

static void unqueue_code(queued_event *queued)
{
    jts_code *code = &queued->code;
    jts_inlined *inlined = (jts_inlined *)(queued + 1);
    const jts_line *lines = (const jts_line *)(inlined + code->inlined_count);
    const char *at = (const char *)(lines + code->line_count);
    code->inlined = code->inlined_count ? inlined : NULL;
    code->lines = code->line_count ? lines : NULL;
    unqueue_text(&code->name, &at);
    unqueue_text(&code->file, &at);
    for (size_t i = 0; i < code->inlined_count; i++) {
        unqueue_text(&inlined[i].name, &at);
        unqueue_text(&inlined[i].file, &at);
    }
    queued->event.code = code;
}

void jts_event_queue_deliver(jts_event_queue *queue, uint64_t count)
{
    for (; queue->delivered < count; queue->delivered++) {
        queued_event *queued = (queued_event *)(queue->taken.bytes + queue->next);
        queue->next += queued->bytes;
        if (queued->event.code)
            unqueue_code(queued);
        queued->to->subscriber->code(&queued->event, queued->time_ns, queued->to->user);
    }
}
