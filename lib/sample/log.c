/* JITSCOPE=prof: a subscriber that writes the stream to a file. */
#include "base/error.h"
#include "os/file.h"
#include "os/identity.h"
#include "os/signals.h"
#include "os/system.h"
#include "runtime/runtime.h"
#include "sample/records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { LOG_BUFFER_BYTES = 64 << 10 };

typedef struct log_file {
    int fd;
    uint64_t identity;
    char *path;
    jts_writer out;
    uint64_t start_ns;
    uint32_t thread; /* of the last tick */
    jts_stream_totals totals;
    bool has_news; /* since the totals were last written */
    bool ended;
    atomic_int error; /* once set, nothing more is written, so no record follows a broken one */
} log_file;

typedef struct jts_log {
    pthread_mutex_t lock;
    log_file *_Atomic file;
} jts_log;

static uint64_t log_time_us(const log_file *file, uint64_t time_ns)
{
    return (time_ns - file->start_ns) / 1000;
}

/* EBADF if the host has closed the descriptor, and perhaps used it for a file of its own. */
static int check_log_descriptor(const log_file *file)
{
    uint64_t identity;
    if (!jts_file_identity(file->fd, &identity))
        return errno;
    return identity == file->identity ? 0 : EBADF;
}

static void flush_log(log_file *file)
{
    if (file->ended)
        file->out.size = 0;
    if (!file->out.size && file->out.status == JTS_OK)
        return;
    if (!file->error)
        file->error = check_log_descriptor(file);
    if (!file->error && file->out.status != JTS_OK)
        file->error = ENOMEM;
    if (!file->error && !jts_file_write(file->fd, file->out.bytes, file->out.size))
        file->error = errno;
    file->out.size = 0;
}

static void end_log_record(log_file *file)
{
    file->has_news = true;
    if (file->out.size >= LOG_BUFFER_BYTES)
        flush_log(file);
}

static void on_log_code(const jts_code_event *event, uint64_t time_ns, void *user)
{
    log_file *file = user;
    jts_log_put_event(&file->out, event, log_time_us(file, time_ns));
    end_log_record(file);
}

static void on_log_library(const jts_library *library, void *user)
{
    log_file *file = user;
    jts_log_put_library(&file->out, library);
    end_log_record(file);
}

static void on_log_tick(const jts_tick *tick, void *user)
{
    log_file *file = user;
    if (tick->thread != file->thread)
        jts_put_format(&file->out, "jitscope-thread,%" PRIu32 "\n", tick->thread);
    file->thread = tick->thread;
    jts_log_put_tick(&file->out, tick, log_time_us(file, tick->time_ns));
    end_log_record(file);
}

static void write_log_totals(log_file *file)
{
    jts_log_put_totals(&file->out, &file->totals, log_time_us(file, jts_os_now_ns()));
    file->has_news = false;
}

/* An idle program's log does not grow. */
static void on_log_drained(const jts_stream_totals *totals, void *user)
{
    log_file *file = user;
    file->totals = *totals;
    if (file->has_news) {
        write_log_totals(file);
        flush_log(file);
    }
}

static const jts_subscriber log_subscriber = {
    .code = on_log_code, .library = on_log_library, .tick = on_log_tick, .drained = on_log_drained};

static void free_log_file(log_file *file)
{
    if (file->path && check_log_descriptor(file) != EBADF)
        jts_file_close(file->fd);
    jts_writer_free(&file->out);
    free(file->path);
    free(file);
}

static jts_status begin_log_file(jts_runtime *runtime, log_file *file)
{
    JTS_TRY(jts_file_create_numbered(runtime->directory, "log", &file->fd, &file->path));
    if (!jts_file_identity(file->fd, &file->identity)) {
        const jts_status status = JTS_FAIL_SYSTEM("cannot examine %s", file->path);
        jts_file_close(file->fd);
        file->fd = -1;
        return status;
    }
    file->start_ns = jts_os_now_ns();
    (void)jts_writer_grow(&file->out, 2 * (size_t)LOG_BUFFER_BYTES); /* so that an exit need not */
    jts_put_format(&file->out,
                   "jitscope-version,1," JTS_VERSION "\njitscope-process,%" PRIu32 ",%s,%" PRIu64
                   "\nprofiler,begin,%u\n",
                   jts_os_process_id(), runtime->arch->info.name, file->start_ns,
                   runtime->interval_us);
    return jts_stream_subscribe(runtime, &log_subscriber, file);
}

static jts_status open_log(jts_runtime *runtime)
{
    log_file *file = calloc(1, sizeof *file);
    if (!file)
        return JTS_FAIL_MEMORY();
    const jts_status status = begin_log_file(runtime, file);
    if (status == JTS_OK) {
        runtime->log->file = file;
        return JTS_OK;
    }
    if (file->path)
        (void)remove(file->path);
    free_log_file(file);
    return status;
}

static void write_log_end(void *user)
{
    log_file *file = user;
    write_log_totals(file);
    jts_put_text(&file->out, "profiler,end\n");
    flush_log(file);
    file->ended = true;
}

/* A host may exit from a signal handler that interrupted malloc, so this frees nothing, and leaves
 * the background thread to do what may allocate. */
static jts_status end_log(jts_runtime *runtime, log_file *file)
{
    jts_stream_await(runtime);
    jts_stream_drain(runtime, write_log_end, file);
    errno = file->error;
    return file->error ? JTS_FAIL_SYSTEM("cannot write %s", file->path) : JTS_OK;
}

static void close_log(jts_runtime *runtime, log_file *file)
{
    jts_stream_unsubscribe(runtime, &log_subscriber, file);
    free_log_file(file);
}

JTS_CALLED_BY_HANDLERS jts_status jts_sampler_flush(jts_runtime *runtime)
{
    if (!runtime) {
        jts_error_set("the runtime is NULL");
        return JTS_ERR_ARGUMENT;
    }
    jts_stream_await(runtime);
    const log_file *file = runtime->log->file;
    if (!file || !file->error)
        return JTS_OK;
    errno = file->error;
    jts_error_set("cannot write the log");
    return JTS_ERR_SYSTEM;
}

static jts_status start_log(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->log->lock);
    const jts_status status = runtime->log->file ? JTS_OK : open_log(runtime);
    pthread_mutex_unlock(&runtime->log->lock);
    return status;
}

JTS_CALLED_BY_HANDLERS static jts_status finish_log(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->log->lock);
    const jts_status status = runtime->log->file ? end_log(runtime, runtime->log->file) : JTS_OK;
    pthread_mutex_unlock(&runtime->log->lock);
    return status;
}

static jts_status create_log(jts_runtime *runtime)
{
    runtime->log = malloc(sizeof *runtime->log);
    if (!runtime->log)
        return JTS_FAIL_MEMORY();
    *runtime->log = (jts_log){.lock = PTHREAD_MUTEX_INITIALIZER};
    return JTS_OK;
}

static void destroy_log(jts_runtime *runtime)
{
    if (runtime->log->file)
        close_log(runtime, runtime->log->file);
    free(runtime->log);
}

static void lock_log(jts_runtime *runtime)
{
    pthread_mutex_lock(&runtime->log->lock);
}

static void unlock_log(jts_runtime *runtime, bool in_child)
{
    if (in_child && runtime->log->file)
        runtime->log->file->error = ECHILD; /* the file is the parent's */
    pthread_mutex_unlock(&runtime->log->lock);
}

/* The child's own log opens first, so that the sampler does not stop in between. */
static void reopen_log_in_child(jts_runtime *runtime)
{
    log_file *inherited = runtime->log->file;
    if (!inherited || inherited->ended)
        return;
    runtime->log->file = NULL;
    (void)open_log(runtime);
    close_log(runtime, inherited);
}

static const jts_feature log_features[] = {{"prof", start_log}, {0}};

const jts_module jts_log_module = {.create = create_log,
                                   .finish = finish_log,
                                   .destroy = destroy_log,
                                   .lock = lock_log,
                                   .unlock = unlock_log,
                                   .forked = reopen_log_in_child,
                                   .features = log_features};
