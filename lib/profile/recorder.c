#include "profile/recorder.h"

#include "base/error.h"
#include "base/util.h"
#include "os/system.h"

#include <stdlib.h>
#include <time.h>

static void recorder_on_code(const jts_code_event *event, uint64_t time_ns, void *user)
{
    (void)time_ns;
    jts_recorder *recorder = user;
    jts_code_map *map = &recorder->code;
    switch (event->type) {
    case JTS_EVENT_ADDED:
        recorder->missed_code |= !jts_code_map_add(map, event->code);
        break;
    case JTS_EVENT_MOVED:
        recorder->missed_code |= jts_code_map_move(map, event->from, event->to) == JTS_ERR_MEMORY;
        break;
    case JTS_EVENT_REMOVED:
        jts_code_map_remove(map, event->code->address);
        break;
    case JTS_EVENT_FUNCTION_MOVED:
        jts_code_map_move_function(map, event->from, event->to);
        break;
    }
}

static void recorder_on_library(const jts_library *library, void *user)
{
    jts_recorder *recorder = user;
    recorder->missed_code |= !jts_native_names_add(&recorder->natives, library);
}

static jts_code_entry *recorder_resolve(jts_recorder *recorder, jts_addr address)
{
    jts_code_entry *code = jts_code_map_find(&recorder->code, address);
    return code ? code : jts_native_names_find(&recorder->natives, address);
}

static void recorder_on_tick(const jts_tick *tick, void *user)
{
    jts_recorder *recorder = user;
    jts_resolved_frame frames[JTS_SAMPLE_MAX_FRAMES];
    jts_resolved_tick resolved = {
        .time_ns = tick->time_ns,
        .thread = tick->thread,
        .state = tick->state,
        .truncated = jts_walk_is_truncated(tick->stop),
        .callback = tick->callback ? recorder_resolve(recorder, tick->callback) : NULL,
        .frames = frames,
        .depth = JTS_MIN(tick->depth, JTS_COUNT(frames))};
    for (size_t i = 0; i < resolved.depth; i++)
        frames[i] =
            (jts_resolved_frame){recorder_resolve(recorder, tick->frames[i]), tick->frames[i]};
    for (jts_running_profile *recording = recorder->running; recording; recording = recording->next)
        if (tick->time_ns >= recording->profile->data.summary.start_ns)
            jts_profile_add_tick(recording->profile, &resolved);
}

static void recorder_on_drained(const jts_stream_totals *totals, void *user)
{
    jts_recorder *recorder = user;
    recorder->totals = *totals;
}

static const jts_subscriber recorder_subscriber = {recorder_on_code, recorder_on_library,
                                                   recorder_on_tick, recorder_on_drained};

typedef struct recorder_change {
    jts_recorder *recorder;
    jts_running_profile *recording;
} recorder_change;

static void recorder_link(void *user)
{
    const recorder_change *change = user;
    jts_running_profile *recording = change->recording;
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    jts_profile_summary *summary = &recording->profile->data.summary;
    summary->epoch_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    summary->start_ns = jts_os_now_ns();
    recording->before = change->recorder->totals;
    recording->next = change->recorder->running;
    change->recorder->running = recording;
}

/* The interval asked for, unless enough ticks show that the timer could not keep up with it. */
static uint64_t recorder_interval_ns(jts_sampler_options options, uint64_t cpu_ns, uint64_t ticks)
{
    enum { TELLING_TICKS = 20 };
    if (options.clock != JTS_CLOCK_CPU && options.clock != JTS_CLOCK_WALL)
        return 0;
    const uint64_t asked = (uint64_t)options.interval * 1000;
    const bool measured = options.clock == JTS_CLOCK_CPU && ticks >= TELLING_TICKS;
    return measured && cpu_ns / ticks > asked + asked / 4 ? cpu_ns / ticks : asked;
}

static uint64_t recorder_growth(uint64_t before, uint64_t after)
{
    return after >= before ? after - before : after; /* a forked child counts afresh */
}

static void recorder_unlink(void *user)
{
    const recorder_change *change = user;
    const jts_running_profile *recording = change->recording;
    jts_running_profile **link = &change->recorder->running;
    while (*link != recording)
        link = &(*link)->next;
    *link = recording->next;

    const jts_stream_totals *totals = &change->recorder->totals;
    jts_profile *profile = recording->profile;
    jts_profile_summary *summary = &profile->data.summary;
    summary->end_ns = jts_os_now_ns();
    summary->lost = recorder_growth(recording->before.lost_ticks, totals->lost_ticks);
    uint64_t ticks = summary->lost;
    for (size_t i = 0; i < profile->tree.nodes.count; i++)
        ticks += profile->tree.nodes.items[i].weight.self;
    summary->clock = totals->options.clock;
    summary->interval_ns = recorder_interval_ns(
        totals->options, recorder_growth(recording->before.cpu_ns, totals->cpu_ns), ticks);
    profile->tree.failed |= change->recorder->missed_code || totals->lost_events;
}

static void recorder_reset(jts_recorder *recorder)
{
    jts_code_map_free(&recorder->code);
    jts_native_names_free(&recorder->natives);
    *recorder = (jts_recorder){0};
}

jts_status jts_recorder_start(jts_recorder *recorder, jts_runtime *runtime, jts_profile *profile)
{
    recorder_change change = {recorder, calloc(1, sizeof(jts_running_profile))};
    if (!change.recording) {
        jts_profile_drop(profile);
        return JTS_FAIL_MEMORY();
    }
    change.recording->profile = profile;
    if (recorder->running) {
        jts_stream_drain(runtime, recorder_link, &change);
        return JTS_OK;
    }
    recorder_link(&change);
    const jts_status status = jts_stream_subscribe(runtime, &recorder_subscriber, recorder);
    if (status != JTS_OK) {
        recorder_reset(recorder);
        free(change.recording);
        jts_profile_drop(profile);
    }
    return status;
}

jts_running_profile *jts_recorder_find(const jts_recorder *recorder, const char *title)
{
    jts_running_profile *recording = recorder->running;
    while (recording && strcmp(recording->profile->data.summary.title, title) != 0)
        recording = recording->next;
    return recording;
}

jts_profile *jts_recorder_stop(jts_recorder *recorder, jts_runtime *runtime,
                               jts_running_profile *recording)
{
    recorder_change change = {recorder, recording};
    if (recorder->running->next) {
        jts_stream_drain(runtime, recorder_unlink, &change);
    } else {
        jts_stream_unsubscribe(runtime, &recorder_subscriber, recorder);
        recorder_unlink(&change);
        recorder_reset(recorder);
    }
    jts_profile *profile = recording->profile;
    free(recording);
    return profile;
}
