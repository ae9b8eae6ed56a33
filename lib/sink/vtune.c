/* Intel's JIT profiling interface, spoken straight to the collector that VTune names. */
#include "base/map.h"
#include "base/writer.h"
#include "os/plugin.h"
#include "os/system.h"
#include "sink/sink.h"
#include "sink/spans.h"

#include <errno.h>
#include <stdlib.h>

enum { VTUNE_SHUTDOWN = 2, VTUNE_LOAD = 13, VTUNE_UNLOAD = 14, VTUNE_INLINE_LOAD = 16 };

/* Far above those of any JIT in the process that counts with Intel's own client. */
enum { VTUNE_FIRST_ID = 1 << 28 };

/* Code up to `end`, from the entry before. */
typedef struct vtune_line {
    uint32_t end;
    uint32_t line;
} vtune_line;

typedef struct vtune_method {
    uint32_t id;
    const char *name;
    void *address;
    uint32_t size;
    uint32_t line_count;
    const void *lines;
    uint32_t class_id;
    const char *class_name;
    const char *file;
    /* Collectors built on Intel's header of 2014 read these. */
    void *user_data;
    uint32_t user_data_size;
    uint32_t environment;
} vtune_method;

typedef struct vtune_inline_method {
    uint32_t id;
    uint32_t parent_id;
    const char *name;
    void *address;
    uint32_t size;
    uint32_t line_count;
    const void *lines;
    const char *class_name;
    const char *file;
} vtune_inline_method;

typedef struct vtune_sink {
    jts_sink_state state;
    jts_map method_ids; /* by the registry's id */
    jts_writer lines;
    jts_writer text;
    struct vtune_sink *next_forked;
} vtune_sink;

static unsigned (*vtune_notify)(unsigned event, void *data);

/* Under the process lock, as each event is. */
static bool vtune_shut_down;
static uint32_t vtune_next_id = VTUNE_FIRST_ID;

static void vtune_send(unsigned event, void *data)
{
    if (!vtune_shut_down)
        vtune_notify(event, data);
}

static void vtune_at_exit(void)
{
    jts_sinks_lock_process();
    vtune_send(VTUNE_SHUTDOWN, NULL);
    vtune_shut_down = true;
    jts_sinks_unlock_process();
}

/* A child's sinks that have yet to list the code it inherited. */
static vtune_sink *vtune_forked_sinks;

static void vtune_forked(void *user)
{
    vtune_sink *sink = user;
    sink->next_forked = vtune_forked_sinks;
    vtune_forked_sinks = sink;
}

/* A fork handler set after the collector's own, which may have to reopen files or free locks. */
static void vtune_replay_in_child(void)
{
    for (vtune_sink *sink; (sink = vtune_forked_sinks);) {
        vtune_forked_sinks = sink->next_forked;
        (void)jts_listener_remove(sink->state.runtime, jts_vtune_sink.hear, sink);
        if (jts_listener_add(sink->state.runtime, jts_vtune_sink.hear, sink, true) != JTS_OK)
            jts_sink_lose(&sink->state, sink->method_ids.count, ENOMEM);
    }
}

static void *vtune_function(const char *name)
{
    const char *path =
        jts_os_setting(sizeof(void *) == 8 ? "INTEL_JIT_PROFILER64" : "INTEL_JIT_PROFILER32");
    return path ? jts_os_plugin_function(path, name) : NULL;
}

/* Under no lock, since a collector may load libraries or fork as it starts. */
static void vtune_connect(void)
{
    unsigned (*initialize)(void) = (unsigned (*)(void))vtune_function("Initialize");
    if (!initialize)
        return;
    initialize();
    vtune_notify = (unsigned (*)(unsigned, void *))vtune_function("NotifyEvent");
    if (!vtune_notify)
        return;
    (void)atexit(vtune_at_exit);
    (void)pthread_atfork(NULL, NULL, vtune_replay_in_child);
}

static jts_status vtune_open(void *user)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    vtune_sink *sink = user;
    sink->state.idle =
        !vtune_function("NotifyEvent") || pthread_once(&once, vtune_connect) != 0 || !vtune_notify;
    return JTS_OK;
}

static uint32_t vtune_new_id(void)
{
    if (!vtune_next_id)
        vtune_next_id = VTUNE_FIRST_ID;
    return vtune_next_id++;
}

/* The table of the function, or of one inlined in it. A range inlined deeper has its call's line.
 * NULL if no line is known. */
static const void *vtune_lines(vtune_sink *sink, const jts_code *code, const jts_inlined *within,
                               uint32_t *count)
{
    jts_writer *out = &sink->lines;
    vtune_line entry = {0};
    jts_spans spans;
    out->size = 0;
    for (jts_spans_begin(&spans, code, within); jts_spans_next(&spans);) {
        const uint32_t line = spans.depth ? spans.chain[0]->call_line : spans.line;
        if (entry.line && line != entry.line && line)
            jts_put(out, &entry, sizeof entry);
        entry.end = (uint32_t)spans.end - (within ? within->offset : 0);
        entry.line = line ? line : entry.line;
    }
    if (entry.line && jts_code_has_places(code))
        jts_put(out, &entry, sizeof entry);
    *count = out->status == JTS_OK ? (uint32_t)(out->size / sizeof entry) : 0;
    return *count ? out->bytes : NULL;
}

static void vtune_load_inlined(vtune_sink *sink, const jts_code *code, const vtune_method *outer)
{
    struct {
        uint32_t id;
        uint32_t end;
    } parents[JTS_INLINED_MAX_DEPTH + 1];
    size_t depth = 0;
    parents[0].id = outer->id;
    for (size_t i = 0; i < code->inlined_count; i++) {
        const jts_inlined *range = &code->inlined[i];
        while (depth && parents[depth].end <= range->offset)
            depth--;
        vtune_inline_method method = {.id = vtune_new_id(),
                                      .parent_id = parents[depth].id,
                                      .name = jts_sink_name(range->name),
                                      .address = jts_pointer(code->address + range->offset),
                                      .size = range->size,
                                      .file = range->file ? range->file : outer->file};
        method.lines = vtune_lines(sink, code, range, &method.line_count);
        parents[++depth].id = method.id;
        parents[depth].end = range->offset + range->size;
        vtune_send(VTUNE_INLINE_LOAD, &method);
    }
}

/* VTune shows a method's file and line itself, so a V8-style label gives way to its parts. */
static void vtune_name_method(vtune_sink *sink, const jts_code *code, vtune_method *method)
{
    jts_label label;
    method->name = jts_sink_name(code->name);
    method->file = code->file;
    if (!jts_label_parse(code->name, strlen(code->name), &label))
        return;
    jts_writer *out = &sink->text;
    out->size = 0;
    jts_put(out, label.name, label.name_size);
    jts_put_int(out, 0, 1);
    jts_put(out, label.file, label.file_size);
    jts_put_int(out, 0, 1);
    if (out->status != JTS_OK)
        return;
    method->name = jts_sink_name((const char *)out->bytes);
    if (!code->file && label.file_size)
        method->file = (const char *)out->bytes + label.name_size + 1;
}

static void vtune_load(vtune_sink *sink, const jts_code_event *event)
{
    const jts_code *code = event->code;
    vtune_method method = {
        .id = vtune_new_id(), .address = jts_pointer(code->address), .size = (uint32_t)code->size};
    if (code->size > UINT32_MAX || !jts_map_put(&sink->method_ids, event->id, method.id)) {
        jts_sink_lose(&sink->state, 1, code->size > UINT32_MAX ? EFBIG : ENOMEM);
        return;
    }
    vtune_name_method(sink, code, &method);
    method.lines = vtune_lines(sink, code, NULL, &method.line_count);
    vtune_send(VTUNE_LOAD, &method);
    vtune_load_inlined(sink, code, &method);
    if (sink->lines.status != JTS_OK || sink->text.status != JTS_OK) {
        jts_sink_lose(&sink->state, 1, ENOMEM);
        jts_writer_free(&sink->lines);
        jts_writer_free(&sink->text);
    }
}

static void vtune_unload(vtune_sink *sink, const jts_code_event *event, jts_addr address)
{
    vtune_method method = {.id = (uint32_t)jts_map_remove(&sink->method_ids, event->id),
                           .address = jts_pointer(address),
                           .size = (uint32_t)event->code->size};
    vtune_name_method(sink, event->code, &method);
    if (method.id)
        vtune_send(VTUNE_UNLOAD, &method);
}

/* The interface has no move, so code that moves is unloaded and loaded afresh. */
static void vtune_hear(const jts_code_event *event, void *user)
{
    if (!event->code || event->code->kind == JTS_CODE_CALLBACK)
        return;
    jts_sinks_lock_process();
    if (event->type != JTS_EVENT_ADDED)
        vtune_unload(user, event,
                     event->type == JTS_EVENT_MOVED ? event->from : event->code->address);
    if (event->type != JTS_EVENT_REMOVED)
        vtune_load(user, event);
    jts_sinks_unlock_process();
}

static void vtune_close(void *user)
{
    vtune_sink *sink = user;
    jts_map_free(&sink->method_ids);
    jts_writer_free(&sink->lines);
    jts_writer_free(&sink->text);
}

const jts_sink_type jts_vtune_sink = {.word = "vtune",
                                      .size = sizeof(vtune_sink),
                                      .open = vtune_open,
                                      .hear = vtune_hear,
                                      .close = vtune_close,
                                      .forked = vtune_forked};
