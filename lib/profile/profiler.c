/* Named profiles: their titles and ids, and the list of those that have finished. */
#include "base/error.h"
#include "profile/recorder.h"
#include "runtime/runtime.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct jts_profiler {
    atomic_bool running;
    pthread_mutex_t lock;
    jts_recorder recorder;
    JTS_ARRAY(jts_profile *) finished;
    uint64_t last_id;
    atomic_size_t *holders;
} jts_profiler;

static jts_status profiler_create(jts_runtime *runtime)
{
    jts_profiler *profiler = calloc(1, sizeof *profiler);
    atomic_size_t *holders = malloc(sizeof *holders);
    if (!profiler || !holders) {
        free(profiler);
        free((void *)holders);
        return JTS_FAIL_MEMORY();
    }
    atomic_init(holders, 1);
    profiler->holders = holders;
    pthread_mutex_init(&profiler->lock, NULL);
    runtime->profiler = profiler;
    return JTS_OK;
}

static void profiler_destroy(jts_runtime *runtime)
{
    jts_profiler *profiler = runtime->profiler;
    jts_recorder *recorder = &profiler->recorder;
    while (recorder->running)
        jts_profile_drop(jts_recorder_stop(recorder, runtime, recorder->running));
    jts_profiler_delete_all(runtime);
    jts_profile_holders_drop(profiler->holders);
    pthread_mutex_destroy(&profiler->lock);
    free(profiler->finished.items);
    free(profiler);
}

static void profiler_lock(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->profiler->lock);
}

static jts_status profiler_unlock_with(jts_runtime *runtime, jts_status status)
{
    pthread_mutex_unlock(&runtime->profiler->lock);
    return status;
}

static void profiler_unlock(jts_runtime *runtime, bool in_child)
{
    (void)in_child;
    pthread_mutex_unlock(&runtime->profiler->lock);
}

const jts_module jts_profiler_module = {.create = profiler_create,
                                        .destroy = profiler_destroy,
                                        .lock = profiler_lock,
                                        .unlock = profiler_unlock};

static jts_status profiler_start(jts_runtime *runtime, const char *title, bool keep_samples)
{
    jts_profiler *profiler = runtime->profiler;
    if (jts_recorder_find(&profiler->recorder, title))
        return JTS_FAIL(JTS_ERR_BUSY, "the profile '%s' is running already", title);
    jts_profile *profile;
    JTS_TRY(jts_profile_create(title, JTS_UNIT_TICKS, &profile));
    profile->keep_samples = keep_samples;
    profile->holders = profiler->holders;
    profile->data.summary.id = ++profiler->last_id;
    JTS_TRY(jts_recorder_start(&profiler->recorder, runtime, profile));
    profiler->running = true;
    return JTS_OK;
}

jts_status jts_profiler_start(jts_runtime *runtime, const char *title,
                              const jts_profile_options *options)
{
    if (!runtime || !title)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the profile's title is NULL");
    const bool keep_samples = !options || !options->without_samples;
    profiler_lock(runtime);
    return profiler_unlock_with(runtime, profiler_start(runtime, title, keep_samples));
}

static jts_status profiler_give(jts_profile *profile, jts_token token, jts_profile **given)
{
    if (token != JTS_TOKEN_NONE)
        return jts_profile_view(profile, &(jts_profile_view_options){.token = token}, given);
    profile->references++;
    ++*profile->holders;
    *given = profile;
    return JTS_OK;
}

static jts_status profiler_stop(jts_runtime *runtime, const char *title, jts_token token,
                                jts_profile **given)
{
    jts_profiler *profiler = runtime->profiler;
    jts_running_profile *recording = jts_recorder_find(&profiler->recorder, title);
    if (!recording)
        return JTS_FAIL(JTS_ERR_NOT_FOUND, "no profile named '%s' is running", title);
    jts_profile *profile = jts_recorder_stop(&profiler->recorder, runtime, recording);
    profiler->running = profiler->recorder.running != NULL;
    if (jts_profile_finish(profile) != JTS_OK || !JTS_ARRAY_PUSH(&profiler->finished, profile)) {
        jts_profile_drop(profile);
        return JTS_FAIL(JTS_ERR_MEMORY, "the profile '%s' is lost: out of memory", title);
    }
    return given ? profiler_give(profile, token, given) : JTS_OK;
}

jts_status jts_profiler_stop(jts_runtime *runtime, const char *title, jts_token token,
                             jts_profile **profile)
{
    if (profile)
        *profile = NULL;
    if (!runtime || !title)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the profile's title is NULL");
    profiler_lock(runtime);
    return profiler_unlock_with(runtime, profiler_stop(runtime, title, token, profile));
}

bool jts_profiler_is_running(const jts_runtime *runtime)
{
    return runtime && atomic_load_explicit(&runtime->profiler->running, memory_order_relaxed);
}

size_t jts_profiler_count(jts_runtime *runtime)
{
    if (!runtime)
        return 0;
    profiler_lock(runtime);
    const size_t count = runtime->profiler->finished.count;
    profiler_unlock(runtime, false);
    return count;
}

size_t jts_profiler_held(jts_runtime *runtime)
{
    return runtime ? *runtime->profiler->holders - 1 : 0;
}

static jts_status profiler_index_of(const jts_profiler *profiler, uint64_t id, size_t *index)
{
    for (*index = profiler->finished.count; (*index)--;)
        if (profiler->finished.items[*index]->data.summary.id == id)
            return JTS_OK;
    return JTS_FAIL(JTS_ERR_NOT_FOUND, "no finished profile has the id %" PRIu64, id);
}

/* Locks the profiler unless it fails. */
static jts_status profiler_begin_fetch(jts_runtime *runtime, jts_profile **profile)
{
    if (profile)
        *profile = NULL;
    if (!runtime || !profile)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the place for the profile is NULL");
    profiler_lock(runtime);
    return JTS_OK;
}

jts_status jts_profiler_get(jts_runtime *runtime, size_t index, jts_token token,
                            jts_profile **profile)
{
    JTS_TRY(profiler_begin_fetch(runtime, profile));
    const size_t count = runtime->profiler->finished.count;
    const jts_status status =
        index < count
            ? profiler_give(runtime->profiler->finished.items[index], token, profile)
            : JTS_FAIL(JTS_ERR_NOT_FOUND, "no profile at index %zu, of %zu finished", index, count);
    return profiler_unlock_with(runtime, status);
}

jts_status jts_profiler_find(jts_runtime *runtime, uint64_t id, jts_token token,
                             jts_profile **profile)
{
    JTS_TRY(profiler_begin_fetch(runtime, profile));
    size_t index;
    jts_status status = profiler_index_of(runtime->profiler, id, &index);
    if (status == JTS_OK)
        status = profiler_give(runtime->profiler->finished.items[index], token, profile);
    return profiler_unlock_with(runtime, status);
}

static jts_status profiler_delete(jts_profiler *profiler, uint64_t id)
{
    size_t index;
    JTS_TRY(profiler_index_of(profiler, id, &index));
    jts_profile **place = profiler->finished.items + index;
    jts_profile_drop(*place);
    memmove(place, place + 1, (--profiler->finished.count - index) * sizeof(jts_profile *));
    return JTS_OK;
}

jts_status jts_profiler_delete(jts_runtime *runtime, uint64_t id)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    profiler_lock(runtime);
    return profiler_unlock_with(runtime, profiler_delete(runtime->profiler, id));
}

void jts_profiler_delete_all(jts_runtime *runtime)
{
    if (!runtime)
        return;
    jts_profiler *profiler = runtime->profiler;
    profiler_lock(runtime);
    while (profiler->finished.count)
        jts_profile_drop(profiler->finished.items[--profiler->finished.count]);
    profiler_unlock(runtime, false);
}
