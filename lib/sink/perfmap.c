/* /tmp/perf-PID.map: a line of address, size and name for each piece of code. Every runtime, and
 * any other JIT in the process, appends to the one file. */
#include "base/error.h"
#include "base/writer.h"
#include "os/append.h"
#include "os/system.h"
#include "sink/sink.h"

#include <errno.h>
#include <stdio.h>

enum { PERFMAP_FLUSH_BYTES = 1 << 18, PERFMAP_SHORTEST_NAME = 3 };

typedef struct perfmap_sink {
    jts_sink_state state;
    jts_append_file file;
    jts_writer text;
    size_t held_lines;
} perfmap_sink;

static jts_status perfmap_open(void *user)
{
    /* perf prefers the older of two lines, so those of an earlier process must go. */
    static uint32_t cleared_for;
    perfmap_sink *sink = user;
    const uint32_t pid = jts_os_process_id();
    char path[32];
    (void)snprintf(path, sizeof path, "/tmp/perf-%u.map", pid);
    bool empty;
    jts_sinks_lock_process();
    if (cleared_for != pid)
        jts_append_remove_stale(path);
    cleared_for = pid;
    jts_sinks_unlock_process();
    return jts_append_open(path, &sink->file, &empty);
}

/* The length before the first control character, if any. */
static size_t perfmap_plain_length(const char *text, size_t size)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t plain = 0;
    for (uint64_t word; plain + sizeof word <= size; plain += sizeof word) {
        memcpy(&word, text + plain, sizeof word);
        if ((word - ones * ' ') & ~word & ones * 0x80)
            break;
    }
    while ((uint8_t)text[plain] >= ' ')
        plain++;
    return plain;
}

/* The format has no escapes, so a control character is spelt out. perf skips a line whose name is
 * very short, so spaces fill that out. */
static void perfmap_put_name(jts_writer *out, const char *name)
{
    const size_t size = strlen(name);
    for (const char *end = name + size;;) {
        const size_t plain = perfmap_plain_length(name, (size_t)(end - name));
        jts_put(out, name, plain);
        if (name + plain == end)
            break;
        jts_put_format(out, "\\x%02x", (unsigned)name[plain]);
        name += plain + 1;
    }
    if (size < PERFMAP_SHORTEST_NAME)
        jts_put(out, "  ", PERFMAP_SHORTEST_NAME - size);
}

static void perfmap_flush(perfmap_sink *sink)
{
    const struct iovec text = {sink->text.bytes, sink->text.size};
    if (sink->text.status != JTS_OK) {
        jts_sink_lose(&sink->state, sink->held_lines, ENOMEM);
        jts_writer_free(&sink->text);
    } else if (!jts_append(&sink->file, &text, 1)) {
        jts_sink_lose(&sink->state, sink->held_lines, errno);
    }
    sink->text.size = 0;
    sink->held_lines = 0;
}

static void perfmap_hear(const jts_code_event *event, void *user)
{
    perfmap_sink *sink = user;
    if (event->type == JTS_EVENT_ADDED || event->type == JTS_EVENT_MOVED) {
        jts_put_hex(&sink->text, event->code->address);
        jts_put_text(&sink->text, " ");
        jts_put_hex(&sink->text, event->code->size);
        jts_put_text(&sink->text, " ");
        perfmap_put_name(&sink->text, jts_sink_name(event->code->name));
        jts_put_text(&sink->text, "\n");
        sink->held_lines++;
    }
    if (sink->held_lines && (!event->more || sink->text.size >= PERFMAP_FLUSH_BYTES))
        perfmap_flush(sink);
}

static void perfmap_close(void *user)
{
    perfmap_sink *sink = user;
    jts_append_close(&sink->file);
    jts_writer_free(&sink->text);
}

const jts_sink_type jts_perfmap_sink = {.word = "perfmap",
                                        .size = sizeof(perfmap_sink),
                                        .open = perfmap_open,
                                        .hear = perfmap_hear,
                                        .close = perfmap_close,
                                        .has_file = true};
