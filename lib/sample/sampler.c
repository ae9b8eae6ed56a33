/* Starting and stopping the timers, and the sampler's part in a runtime's life. */
#include "sample/state.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>

enum { SAMPLER_LEAST_INTERVAL_US = 10 };

/* A ring holds this many bytes for each tick of one second, within bounds. */
enum { RING_BYTES_PER_TICK = 256, RING_LEAST_BYTES = 256 << 10, RING_MOST_BYTES = 4 << 20 };

static size_t ring_bytes_for(const jts_sampler *sampler)
{
    if (sampler->timer_kind == JTS_TIMER_NONE)
        return RING_MOST_BYTES;
    const size_t bytes = (size_t)(1000000 / sampler->options.interval) * RING_BYTES_PER_TICK;
    return JTS_MIN(JTS_MAX(bytes, RING_LEAST_BYTES), RING_MOST_BYTES);
}

jts_status jts_thread_start_sampling(jts_thread *thread)
{
    jts_sampler *sampler = thread->sampler;
    pthread_mutex_lock(&sampler->delivery);
    thread->cpu_counted_ns = jts_os_thread_cpu_ns(thread->id);
    const jts_status status = jts_ring_create(&thread->ring, ring_bytes_for(sampler));
    pthread_mutex_unlock(&sampler->delivery);
    JTS_TRY(status);
    JTS_TRY(jts_timer_open(&thread->timer, sampler->timer_kind, thread->id,
                           sampler->options.interval * UINT64_C(1000), thread->signal));
    /* From a copy, since a late signal of the last timer may already be changing this one. */
    const jts_timer opened = thread->timer;
    atomic_store(&thread->sampled, true);
    if (jts_timer_start(&opened))
        return JTS_OK;
    const jts_status failure = JTS_FAIL_SYSTEM("cannot start the timer of thread %u", thread->id);
    jts_thread_stop_sampling(thread);
    return failure;
}

void jts_thread_stop_sampling(jts_thread *thread)
{
    atomic_store(&thread->sampled, false);
    jts_thread_await_tick(thread);
    jts_timer_close(&thread->timer);
}

void jts_thread_free_ring(jts_thread *thread)
{
    pthread_mutex_lock(&thread->sampler->delivery);
    jts_ring_destroy(&thread->ring);
    pthread_mutex_unlock(&thread->sampler->delivery);
}

static jts_timer_kind choose_timer_kind(const jts_sampler_options *options)
{
    if (options->clock == JTS_CLOCK_CPU)
        return jts_timer_choose_cpu(options->interval * UINT64_C(1000));
    return options->clock == JTS_CLOCK_WALL ? JTS_TIMER_WALL : JTS_TIMER_NONE;
}

static jts_status start_sampled_threads(jts_sampler *sampler)
{
    for (jts_thread *thread = sampler->threads; thread; thread = thread->next)
        JTS_TRY(jts_thread_start_sampling(thread));
    return JTS_OK;
}

jts_status jts_sampler_start(jts_sampler *sampler)
{
    jts_machine *machine = sampler->runtime->machine;
    const jts_sampler_options *options = &sampler->options;
    JTS_TRY(jts_signal_acquire(sampler->runtime->signal, jts_sampler_on_signal));
    const uint64_t instructions = options->clock == JTS_CLOCK_INSTRUCTIONS ? options->interval : 0;
    jts_status status =
        machine->guest ? machine->guest->watch(machine, jts_sampler_on_guest, sampler, instructions)
                       : JTS_OK;
    if (status != JTS_OK) {
        jts_signal_release(sampler->runtime->signal);
        return status;
    }
    sampler->sampling = true;
    sampler->timer_kind = choose_timer_kind(options);
    status = start_sampled_threads(sampler);
    if (status != JTS_OK)
        jts_sampler_stop(sampler);
    return status;
}

void jts_sampler_stop(jts_sampler *sampler)
{
    if (!sampler->sampling)
        return;
    sampler->sampling = false;
    jts_machine *machine = sampler->runtime->machine;
    if (machine->guest)
        (void)machine->guest->watch(machine, NULL, sampler, 0);
    for (jts_thread *thread = sampler->threads; thread; thread = thread->next)
        jts_thread_stop_sampling(thread);
    jts_signal_release(sampler->runtime->signal);
    jts_stream_flush(sampler);
    for (jts_thread *thread = sampler->threads; thread; thread = thread->next)
        jts_thread_free_ring(thread);
}

/* It ends with the last attached thread, or it would keep alive a process whose own have exited. */
jts_status jts_sampler_tend_worker(jts_sampler *sampler)
{
    if (sampler->subscriptions && sampler->threads)
        return jts_worker_start(&sampler->worker);
    jts_worker_stop(&sampler->worker);
    return JTS_OK;
}

static jts_status switch_sampler_options(jts_sampler *sampler, jts_sampler_options options)
{
    jts_sampler_stop(sampler);
    pthread_mutex_lock(&sampler->delivery);
    sampler->options = options;
    pthread_mutex_unlock(&sampler->delivery);
    return sampler->subscriptions ? jts_sampler_start(sampler) : JTS_OK;
}

jts_status jts_sampler_configure(jts_runtime *runtime, const jts_sampler_options *options)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    jts_sampler_options wanted = options ? *options : (jts_sampler_options){0};
    if (!wanted.interval)
        wanted.interval = runtime->interval_us;
    if ((unsigned)wanted.clock > JTS_CLOCK_NONE)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "clock %u is unknown", (unsigned)wanted.clock);
    if (wanted.clock == JTS_CLOCK_INSTRUCTIONS && !runtime->machine->guest)
        return JTS_FAIL(JTS_ERR_UNSUPPORTED, "only a simulator can sample by instruction count");
    if (wanted.clock <= JTS_CLOCK_WALL && wanted.interval < SAMPLER_LEAST_INTERVAL_US)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the interval must be at least %d microseconds",
                        SAMPLER_LEAST_INTERVAL_US);

    jts_sampler *sampler = runtime->sampler;
    pthread_mutex_lock(&sampler->control);
    const jts_sampler_options before = sampler->options;
    const jts_status status = switch_sampler_options(sampler, wanted);
    if (status != JTS_OK)
        (void)switch_sampler_options(sampler, before);
    pthread_mutex_unlock(&sampler->control);
    return status;
}

/* Its subscribers are later modules, so they have left. */
static void destroy_sampler(jts_runtime *runtime)
{
    jts_sampler *sampler = runtime->sampler;
    pthread_mutex_lock(&sampler->control);
    sampler->threads = NULL;
    atomic_store(&sampler->closed, true);
    pthread_mutex_unlock(&sampler->control);
    jts_sampler_release(sampler);
}

static void deliver_in_background(void *sampler)
{
    jts_stream_flush(sampler);
}

static jts_status create_sampler(jts_runtime *runtime)
{
    jts_sampler *sampler = malloc(sizeof *sampler);
    if (!sampler)
        return JTS_FAIL_MEMORY();
    *sampler = (jts_sampler){.runtime = runtime,
                             .references = 1,
                             .options.interval = runtime->interval_us,
                             .control = PTHREAD_MUTEX_INITIALIZER,
                             .delivery = PTHREAD_MUTEX_INITIALIZER,
                             .events.lock = PTHREAD_MUTEX_INITIALIZER};
    runtime->sampler = sampler;
    jts_worker_init(&sampler->worker, deliver_in_background, sampler);
    const jts_status status = jts_thread_attach(runtime, NULL);
    if (status != JTS_OK)
        destroy_sampler(runtime);
    return status;
}

/* The background thread sits out a fork, so that a host with one thread forks as one. The queue's
 * lock is only ever taken inside delivery or the registry's. */
static void lock_sampler(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->sampler->control);
    jts_worker_stop(&runtime->sampler->worker);
    pthread_mutex_lock(&runtime->sampler->delivery);
}

static void unlock_sampler(jts_runtime *runtime, bool in_child)
{
    jts_sampler *sampler = runtime->sampler;
    if (in_child) {
        jts_signal_forked();
        jts_threads_forked(sampler);
    }
    pthread_mutex_unlock(&sampler->delivery);
    if (!in_child)
        (void)jts_sampler_tend_worker(sampler); /* or else the rings count what they lose */
    pthread_mutex_unlock(&sampler->control);
}

/* The parent's queued ticks are gone, and its queued code events still hold. */
static void resume_sampler_in_child(jts_runtime *runtime)
{
    jts_sampler *sampler = runtime->sampler;
    if (!sampler->subscriptions)
        return;
    jts_stream_probe_loader();
    if (sampler->sampling && start_sampled_threads(sampler) != JTS_OK)
        jts_sampler_stop(sampler);
    (void)jts_sampler_tend_worker(sampler);
}

const jts_module jts_sampler_module = {.create = create_sampler,
                                       .destroy = destroy_sampler,
                                       .lock = lock_sampler,
                                       .unlock = unlock_sampler,
                                       .forked = resume_sampler_in_child};
