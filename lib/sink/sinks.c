/* Ties the sinks to their calls, the words of JITSCOPE, fork and the end of a runtime. */
#include "base/error.h"
#include "base/util.h"
#include "code/registry.h"
#include "runtime/runtime.h"
#include "sink/sink.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static const jts_sink_type *const sink_types[] = {[JTS_SINK_PERFMAP] = &jts_perfmap_sink,
                                                  [JTS_SINK_JITDUMP] = &jts_jitdump_sink,
                                                  [JTS_SINK_GDB] = &jts_gdb_sink,
                                                  [JTS_SINK_VTUNE] = &jts_vtune_sink};

enum { SINK_COUNT = JTS_COUNT(sink_types) };

/* Under the registry's lock, as the sinks' own state is. */
struct jts_sinks {
    jts_sink_state *on[SINK_COUNT];
    bool ever_on[SINK_COUNT];
    int fork_errno[SINK_COUNT]; /* why a forked child could not start it afresh */
};

static pthread_mutex_t sinks_process_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint sink_runtimes[SINK_COUNT];

unsigned jts_sinks_count_runtimes(jts_sink sink)
{
    return sink_runtimes[sink];
}

void jts_sinks_lock_process(void)
{
    pthread_mutex_lock(&sinks_process_lock);
}

void jts_sinks_unlock_process(void)
{
    pthread_mutex_unlock(&sinks_process_lock);
}

static jts_status sink_check_call(const jts_runtime *runtime, jts_sink sink)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    if ((unsigned)sink >= SINK_COUNT)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "there is no sink %d", (int)sink);
    return JTS_OK;
}

static void sink_free(jts_sink sink, jts_sink_state *state)
{
    if (state)
        sink_types[sink]->close(state);
    free(state);
}

jts_status jts_sink_start(jts_runtime *runtime, jts_sink sink)
{
    JTS_TRY(sink_check_call(runtime, sink));
    const jts_sink_type *type = sink_types[sink];
    jts_sink_state *state = calloc(1, type->size);
    if (!state)
        return JTS_FAIL_MEMORY();
    state->runtime = runtime;
    state->isa = jts_isa_describe(jts_machine_isa(jts_runtime_machine(runtime)));
    /* Opening may call the loader, whose lock must not come under the registry's. */
    jts_status status = type->open(state);
    if (status != JTS_OK || state->idle) {
        free(state);
        return status;
    }

    jts_registry_lock(runtime->registry);
    sink_runtimes[sink] += !runtime->sinks->ever_on[sink];
    runtime->sinks->ever_on[sink] = true;
    const bool was_off = !runtime->sinks->on[sink];
    if (was_off)
        status = jts_listener_add(runtime, type->hear, state, true);
    const bool started = was_off && status == JTS_OK;
    if (started)
        runtime->sinks->on[sink] = state;
    jts_registry_unlock(runtime->registry);
    if (!started)
        sink_free(sink, state);
    return status;
}

static jts_status sink_outcome(const struct jts_sinks *sinks, jts_sink sink)
{
    const jts_sink_state *state = sinks->on[sink];
    const int cause = state ? state->first_errno : sinks->fork_errno[sink];
    if (!cause)
        return JTS_OK;
    errno = cause;
    if (state)
        jts_error_format_errno("the %s sink lost %" PRIu64 " code events", sink_types[sink]->word,
                               state->lost_events);
    else
        jts_error_format_errno("the %s sink could not start after a fork", sink_types[sink]->word);
    return cause == ENOMEM ? JTS_ERR_MEMORY : JTS_ERR_SYSTEM;
}

/* Under the registry's lock. False if the sink was off. */
static bool sink_turn_off(jts_runtime *runtime, jts_sink sink)
{
    jts_sink_state *state = runtime->sinks->on[sink];
    runtime->sinks->on[sink] = NULL;
    runtime->sinks->fork_errno[sink] = 0;
    if (!state)
        return false;
    (void)jts_listener_remove(runtime, sink_types[sink]->hear, state);
    sink_free(sink, state);
    return true;
}

jts_status jts_sink_stop(jts_runtime *runtime, jts_sink sink)
{
    JTS_TRY(sink_check_call(runtime, sink));
    jts_registry_lock(runtime->registry);
    const jts_status status = sink_outcome(runtime->sinks, sink);
    sink_turn_off(runtime, sink);
    jts_registry_unlock(runtime->registry);
    return status;
}

jts_status jts_code_will_move(jts_runtime *runtime, jts_addr address)
{
    JTS_TRY(sink_check_call(runtime, JTS_SINK_GDB));
    jts_code_info info;
    jts_registry_lock(runtime->registry);
    const bool known = jts_code_lookup(runtime, address, &info, NULL, 0) && info.address == address;
    if (known && runtime->sinks->on[JTS_SINK_GDB])
        jts_gdb_sink_hide(runtime->sinks->on[JTS_SINK_GDB], info.id);
    jts_registry_unlock(runtime->registry);
    return known ? JTS_OK
                 : JTS_FAIL(JTS_ERR_NOT_FOUND,
                            "cannot move unknown code: none starts at 0x%" PRIx64, address);
}

void jts_sinks_code_stayed(jts_runtime *runtime, uint64_t id, const jts_code *code)
{
    if (runtime->sinks->on[JTS_SINK_GDB])
        jts_gdb_sink_reveal(runtime->sinks->on[JTS_SINK_GDB], id, code);
}

static bool sinks_watch_fork;

/* Before the runtime's own handlers are set, so that a fork takes this lock after all others. */
static void sinks_set_fork_handlers(void)
{
    sinks_watch_fork =
        !pthread_atfork(jts_sinks_lock_process, jts_sinks_unlock_process, jts_sinks_unlock_process);
}

static jts_status sinks_create(jts_runtime *runtime)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, sinks_set_fork_handlers);
    runtime->sinks = sinks_watch_fork ? calloc(1, sizeof *runtime->sinks) : NULL;
    return runtime->sinks ? JTS_OK : JTS_FAIL_MEMORY();
}

/* Each call completes its own records, so there is only the outcome to give. */
static jts_status sinks_finish(jts_runtime *runtime)
{
    jts_status status = JTS_OK;
    jts_registry_lock(runtime->registry);
    for (unsigned sink = 0; sink < SINK_COUNT && status == JTS_OK; sink++)
        status = sink_outcome(runtime->sinks, sink);
    jts_registry_unlock(runtime->registry);
    return status;
}

static void sinks_destroy(jts_runtime *runtime)
{
    for (unsigned sink = 0; sink < SINK_COUNT; sink++) {
        sink_turn_off(runtime, sink);
        sink_runtimes[sink] -= runtime->sinks->ever_on[sink];
    }
    free(runtime->sinks);
    runtime->sinks = NULL;
}

static void sinks_forked(jts_runtime *runtime)
{
    for (unsigned sink = 0; sink < SINK_COUNT; sink++) {
        if (sink_types[sink]->forked && runtime->sinks->on[sink])
            sink_types[sink]->forked(runtime->sinks->on[sink]);
        if (!sink_types[sink]->has_file || !sink_turn_off(runtime, sink))
            continue;
        errno = 0;
        if (jts_sink_start(runtime, sink) != JTS_OK)
            runtime->sinks->fork_errno[sink] = errno ? errno : EEXIST;
    }
}

static jts_status start_perfmap_sink(jts_runtime *runtime)
{
    return jts_sink_start(runtime, JTS_SINK_PERFMAP);
}

static jts_status start_jitdump_sink(jts_runtime *runtime)
{
    return jts_sink_start(runtime, JTS_SINK_JITDUMP);
}

static jts_status start_gdb_sink(jts_runtime *runtime)
{
    return jts_sink_start(runtime, JTS_SINK_GDB);
}

static jts_status start_vtune_sink(jts_runtime *runtime)
{
    return jts_sink_start(runtime, JTS_SINK_VTUNE);
}

static const jts_feature sink_features[] = {{"perfmap", start_perfmap_sink},
                                            {"jitdump", start_jitdump_sink},
                                            {"gdb", start_gdb_sink},
                                            {"vtune", start_vtune_sink},
                                            {0}};

const jts_module jts_sinks_module = {.create = sinks_create,
                                     .finish = sinks_finish,
                                     .destroy = sinks_destroy,
                                     .forked = sinks_forked,
                                     .features = sink_features};
