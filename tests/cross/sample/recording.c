#include "recording.h"

#include "os/timer.h"

#include <stdio.h>
#include <stdlib.h>

static void skip_code(const jts_code_event *event, uint64_t time_ns, void *user)
{
    (void)event, (void)time_ns, (void)user;
}

static void skip_library(const jts_library *library, void *user)
{
    (void)library, (void)user;
}

static void keep_tick(const jts_tick *tick, void *user)
{
    recording *record = user;
    jts_tick copy = *tick;
    jts_addr *frames = malloc(tick->depth * sizeof *frames);
    if (!frames)
        abort();
    copy.frames = memcpy(frames, tick->frames, tick->depth * sizeof *frames);
    if (!JTS_ARRAY_PUSH(&record->ticks, copy))
        abort();
}

static void keep_totals(const jts_stream_totals *totals, void *user)
{
    ((recording *)user)->totals = *totals;
}

static const jts_subscriber recorder = {
    .code = skip_code, .library = skip_library, .tick = keep_tick, .drained = keep_totals};

void recording_start(recording *record, jts_clock clock, unsigned interval)
{
    *record = (recording){.runtime = test_runtime(NULL)};
    assert_ok(jts_thread_attach(record->runtime, &record->thread));
    assert_ok(jts_sampler_configure(record->runtime, &(jts_sampler_options){clock, interval}));
    recording_resume(record);
}

void recording_resume(recording *record)
{
    assert_ok(jts_stream_subscribe(record->runtime, &recorder, record));
}

void recording_stop(recording *record)
{
    jts_stream_unsubscribe(record->runtime, &recorder, record);
}

void recording_free(recording *record)
{
    recording_stop(record);
    assert_ok(jts_runtime_destroy(record->runtime));
    for (size_t i = 0; i < record->ticks.count; i++)
        free((void *)record->ticks.items[i].frames);
    free(record->ticks.items);
}

size_t recording_count_state(const recording *record, jts_vm_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < record->ticks.count; i++)
        count += record->ticks.items[i].state == state;
    return count;
}

uint64_t clock_us(int clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void burn_cpu_us(uint64_t us)
{
    const uint64_t end = clock_us(CLOCK_THREAD_CPUTIME_ID) + us;
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 10000; i++)
            ;
}

bool has_precise_timer(void)
{
    return jts_timer_choose_cpu(1000000) == JTS_TIMER_CPU_PRECISE;
}

const char *log_path(unsigned process)
{
    return test_path(test_format("jitscope-%u.log", process));
}

const char *take_log(unsigned process)
{
    const char *text = test_read(log_path(process), NULL);
    assert_int_equal(remove(log_path(process)), 0);
    return text;
}

size_t count_parts(const char *text, const char *part)
{
    size_t count = 0;
    for (const size_t size = strlen(part); *text; text++)
        count += *text == *part && !strncmp(text, part, size);
    return count;
}
