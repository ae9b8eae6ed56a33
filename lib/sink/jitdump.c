/* jit-PID.dump, from which `perf inject --jit` makes an ELF file for each piece of code.
 *
 * The kernel copies the code bytes straight from where they run. That saves a copy, and code that
 * the JIT has unmapped without a word causes no fault. */
#include "os/system.h"
#include "sink/dump_file.h"
#include "sink/sink.h"
#include "sink/spans.h"
#include "sink/unwind_data.h"

#include <errno.h>

enum { JITDUMP_LOAD, JITDUMP_MOVE, JITDUMP_LINES, JITDUMP_UNWIND = 4 };

enum {
    JITDUMP_FLUSH_BYTES = 1 << 18,
    JITDUMP_MOST_LOADS = JTS_APPEND_MOST_PIECES / 2 - 1,
    JITDUMP_MOST_RECORD_BYTES = INT32_MAX,
    JITDUMP_INDEX_BITS = 44, /* of a runtime's own ids; the rest tell the runtimes apart */
    JITDUMP_SMALLEST_PAGE = 4096
};

typedef struct jitdump_sink {
    jts_sink_state state;
    jts_dump_file *file;
    uint64_t first_index;
    uint64_t reloads;
    /* Where the kernel last read code, or 0. New code in that page is copied, since a write of one
     * piece is quicker. */
    jts_addr readable_page;

    /* What the next write holds. Even pieces are parts of `records`, and odd ones are code. */
    uint64_t time_ns;
    size_t held_events;
    jts_writer records;
    size_t pieced_bytes;
    size_t piece_count;
    struct iovec pieces[JTS_APPEND_MOST_PIECES];
} jitdump_sink;

static jts_status jitdump_open(void *user)
{
    jitdump_sink *sink = user;
    jts_sinks_lock_process();
    const jts_status status = jts_dump_file_acquire(jts_runtime_directory(sink->state.runtime),
                                                    sink->state.isa, &sink->file);
    if (status == JTS_OK)
        sink->first_index = sink->file->last_user << JITDUMP_INDEX_BITS;
    jts_sinks_unlock_process();
    return status;
}

static size_t jitdump_begin_record(jitdump_sink *sink, uint32_t type)
{
    const size_t start = sink->records.size;
    jts_put_int(&sink->records, type, 8); /* and the size, which comes later */
    jts_put_int(&sink->records, sink->time_ns, 8);
    return start;
}

static void jitdump_end_record(jitdump_sink *sink, size_t start)
{
    jts_patch_int(&sink->records, start + 4, sink->records.size - start, 4);
}

/* How a load or a move begins. `size` is that of the whole record. */
typedef struct jitdump_head {
    uint32_t type, size;
    uint64_t time_ns;
    uint32_t pid, thread_id;
} jitdump_head;

static inline jitdump_head jitdump_head_of(const jitdump_sink *sink, uint32_t type, size_t size)
{
    static _Thread_local uint32_t pid, thread_id;
    if (pid != sink->file->pid) {
        pid = sink->file->pid;
        thread_id = jts_os_thread_id();
    }
    return (jitdump_head){type, (uint32_t)size, sink->time_ns, pid, thread_id};
}

static void jitdump_put_line(jts_writer *out, jts_addr address, uint32_t line, const char *file)
{
    jts_put_int(out, address, 8);
    jts_put_int(out, line, 8); /* and no discriminator */
    jts_put_string(out, file);
}

static void jitdump_put_lines(jitdump_sink *sink, const jts_code *code)
{
    jts_writer *out = &sink->records;
    const size_t start = jitdump_begin_record(sink, JITDUMP_LINES);
    jts_put_int(out, code->address, 8);
    const size_t count_at = out->size;
    jts_put_int(out, 0, 8);
    uint64_t count = 0;
    uint32_t line = 0;
    const char *file = "";
    jts_spans spans;
    for (jts_spans_begin(&spans, code, NULL); jts_spans_next(&spans);) {
        if (!count && !spans.line)
            continue;
        line = spans.line;
        file = jts_sink_file(code, jts_spans_innermost(&spans));
        jitdump_put_line(out, code->address + spans.start, line, file);
        count++;
    }
    /* perf ends its table at the last entry, which thus covers nothing. */
    jitdump_put_line(out, code->address + code->size, line, file);
    jts_patch_int(out, count_at, count + 1, 8);
    jitdump_end_record(sink, start);
    if (!count && out->status == JTS_OK)
        out->size = start;
}

static jts_addr jitdump_last_page(const jts_code *code)
{
    return (code->address + code->size - 1) / JITDUMP_SMALLEST_PAGE;
}

/* perf reads unwind data only if told that it lies in memory behind the code, and then gives those
 * bytes to this function. So they must be no one else's, and of another runtime's code nothing is
 * known. Code that comes there later takes them back. */
static bool jitdump_may_claim(const jitdump_sink *sink, const jts_code *code, jts_addr end)
{
    const jts_addr last = code->address + code->size - 1;
    return jts_sinks_count_runtimes(JTS_SINK_JITDUMP) == 1 &&
           jitdump_last_page(code) == (end - 1) / JITDUMP_SMALLEST_PAGE &&
           !jts_code_overlaps(sink->state.runtime, last + 1, (size_t)(end - last - 1));
}

/* Returns whether perf will map the data. */
static bool jitdump_put_unwind(jitdump_sink *sink, const jts_code *code)
{
    jts_writer *out = &sink->records;
    const size_t start = jitdump_begin_record(sink, JITDUMP_UNWIND);
    const size_t sizes_at = out->size;
    const uint64_t sizes[] = {0, JTS_EH_FRAME_HDR_BYTES, 0};
    jts_put(out, sizes, sizeof sizes);
    const jts_addr address = code->address + jts_align_up(code->size, 8);
    const size_t size = jts_put_unwind_data(out, sink->state.runtime, code, address);
    const bool mapped = size && jitdump_may_claim(sink, code, address + size);
    jts_patch_int(out, sizes_at, size, 8);
    jts_patch_int(out, sizes_at + 16, mapped ? size : 0, 8);
    jitdump_end_record(sink, start);
    if (!size && out->status == JTS_OK)
        out->size = start;
    return mapped;
}

static void jitdump_cut_piece(jitdump_sink *sink)
{
    sink->pieces[sink->piece_count++].iov_len = sink->records.size - sink->pieced_bytes;
    sink->pieced_bytes = sink->records.size;
}

static bool jitdump_may_copy(const jitdump_sink *sink, const jts_code_event *event)
{
    const jts_addr page = event->code->address / JITDUMP_SMALLEST_PAGE;
    return !event->more && sink->held_events == 1 && page && page == sink->readable_page &&
           page == jitdump_last_page(event->code);
}

static void jitdump_put_load(jitdump_sink *sink, const jts_code_event *event, uint64_t index)
{
    const jts_code *code = event->code;
    if (jts_code_has_places(code))
        jitdump_put_lines(sink, code);
    if (code->frame)
        jitdump_put_unwind(sink, code);
    const char *name = jts_sink_name(code->name);
    const size_t name_size = strlen(name) + 1;
    const struct {
        jitdump_head head;
        uint64_t vma, address, size, index;
    } load = {jitdump_head_of(sink, JITDUMP_LOAD, sizeof load + name_size + code->size),
              code->address, code->address, code->size, sink->first_index + index};
    jts_put(&sink->records, &load, sizeof load);
    jts_put(&sink->records, name, name_size);
    if (jitdump_may_copy(sink, event)) {
        jts_put(&sink->records, jts_pointer(code->address), code->size);
    } else {
        jitdump_cut_piece(sink);
        sink->pieces[sink->piece_count++] = (struct iovec){jts_pointer(code->address), code->size};
        sink->readable_page = jitdump_last_page(code);
    }
}

static void jitdump_put_move(jitdump_sink *sink, const jts_code_event *event)
{
    const struct {
        jitdump_head head;
        uint64_t vma, from, to, size, index;
    } move = {jitdump_head_of(sink, JITDUMP_MOVE, sizeof move),
              event->to,
              event->from,
              event->to,
              event->code->size,
              sink->first_index + event->id};
    jts_put(&sink->records, &move, sizeof move);

    /* perf cannot unwind through a file that it has seen at two addresses. So where it could
     * unwind, the code is loaded afresh too, under an index from the far end. */
    const size_t end = sink->records.size;
    const bool unwinds = event->code->frame && jitdump_put_unwind(sink, event->code);
    if (sink->records.status == JTS_OK)
        sink->records.size = end;
    if (unwinds)
        jitdump_put_load(sink, event, (UINT64_C(1) << JITDUMP_INDEX_BITS) - ++sink->reloads);
}

static void jitdump_flush(jitdump_sink *sink)
{
    if (sink->records.status == JTS_OK) {
        if (sink->pieced_bytes < sink->records.size)
            jitdump_cut_piece(sink);
        uint8_t *at = sink->records.bytes;
        for (size_t i = 0; i < sink->piece_count; i += 2) {
            sink->pieces[i].iov_base = at;
            at += sink->pieces[i].iov_len;
        }
        jts_sinks_lock_process();
        const jts_appended outcome = jts_append(&sink->file->out, sink->pieces, sink->piece_count);
        if (!outcome)
            jts_sink_lose(&sink->state, sink->held_events, errno);
        jts_sinks_unlock_process();
        if (outcome != JTS_APPENDED_ALL)
            sink->readable_page = 0;
    } else {
        jts_sink_lose(&sink->state, sink->held_events, ENOMEM);
        sink->readable_page = 0;
        jts_writer_free(&sink->records);
    }
    sink->records.size = sink->pieced_bytes = sink->piece_count = sink->held_events = 0;
}

static void jitdump_put_event(jitdump_sink *sink, const jts_code_event *event)
{
    if (event->code->size > JITDUMP_MOST_RECORD_BYTES) {
        jts_sink_lose(&sink->state, 1, EFBIG);
        return;
    }
    __builtin_prefetch(jts_pointer(event->code->address));
    if (!sink->held_events++)
        sink->time_ns = jts_os_now_ns();
    if (event->type == JTS_EVENT_ADDED)
        jitdump_put_load(sink, event, event->id);
    else
        jitdump_put_move(sink, event);
}

static void jitdump_hear(const jts_code_event *event, void *user)
{
    jitdump_sink *sink = user;
    if (event->type != JTS_EVENT_ADDED)
        sink->readable_page = 0;
    /* A load over a C function would hide what perf knows of its library. */
    if ((event->type == JTS_EVENT_ADDED || event->type == JTS_EVENT_MOVED) &&
        event->code->kind != JTS_CODE_CALLBACK)
        jitdump_put_event(sink, event);
    if (sink->held_events && (!event->more || sink->held_events == JITDUMP_MOST_LOADS ||
                              sink->records.size >= JITDUMP_FLUSH_BYTES))
        jitdump_flush(sink);
}

static void jitdump_close(void *user)
{
    jitdump_sink *sink = user;
    jts_sinks_lock_process();
    jts_dump_file_release(sink->file);
    jts_sinks_unlock_process();
    jts_writer_free(&sink->records);
}

const jts_sink_type jts_jitdump_sink = {.word = "jitdump",
                                        .size = sizeof(jitdump_sink),
                                        .open = jitdump_open,
                                        .hear = jitdump_hear,
                                        .close = jitdump_close,
                                        .has_file = true};
