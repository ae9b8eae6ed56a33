#include "trace/stream.h"

#include "arch/host.h"
#include "base/error.h"
#include "os/file.h"
#include "os/identity.h"
#include "os/system.h"

#include <errno.h>
#include <float.h>
#include <stdlib.h>

enum {
    TRACE_EVENT_CHUNK_BYTES = 256 << 10,
    TRACE_CALIBRATION_NS = 200000,
    TRACE_SPARE_FUNCTIONS = 1024,
    TRACE_NUMBERS_BYTES = 48 /* enough for any record but its texts */
};

/* Reads both clocks at one moment, or as near as an interruption allows. */
static uint64_t read_trace_clocks(uint64_t *ns)
{
    uint64_t ticks = 0;
    uint64_t least_gap = UINT64_MAX;
    for (unsigned attempt = 0; attempt < 4; attempt++) {
        const uint64_t before = jts_host_counter();
        const uint64_t now = jts_os_now_ns();
        const uint64_t gap = jts_host_counter() - before;
        if (gap <= least_gap) {
            least_gap = gap;
            ticks = before + gap / 2;
            *ns = now;
        }
    }
    return ticks;
}

/* The bits of a double. Floating-point arithmetic would raise the program's exception flags, which
 * most sites do not save. */
static uint64_t divide_trace_rate(uint64_t ns, uint64_t ticks)
{
    uint64_t exponent = DBL_MAX_EXP - 1;
    for (; ns < ticks; ns *= 2)
        exponent--;
    for (; ns / 2 >= ticks; ticks *= 2)
        exponent++;
    uint64_t digits = 0;
    for (int i = 0; i < DBL_MANT_DIG; i++) {
        digits = digits << 1 | (ns >= ticks);
        ns = (ns >= ticks ? ns - ticks : ns) * 2;
    }
    return ((exponent - 1) << (DBL_MANT_DIG - 1)) + digits;
}

/* The rate grows more exact with each chunk. Returns the ticks since the start. */
static uint64_t calibrate_trace(jts_trace_file *file)
{
    uint64_t ns = 0;
    const uint64_t ticks = read_trace_clocks(&ns) - file->start_ticks;
    const uint64_t bits =
        divide_trace_rate(JTS_MAX(ns - file->header->start_ns, 1), (int64_t)ticks > 0 ? ticks : 1);
    atomic_store((_Atomic uint64_t *)&file->header->ns_per_tick, bits);
    return ticks;
}

jts_status jts_trace_file_open(jts_trace_file *file, const char *directory)
{
    *file = (jts_trace_file){.size = jts_os_page_size()};
    JTS_TRY(jts_file_create_numbered(directory, "trace", &file->fd, &file->path));
    jts_trace_header *header = jts_file_identity(file->fd, &file->identity)
                                   ? jts_file_map_new(file->fd, 0, jts_os_page_size())
                                   : NULL;
    if (!header) {
        const jts_status status = JTS_FAIL_SYSTEM("cannot write %s", file->path);
        jts_file_close(file->fd);
        free(file->path);
        return status;
    }
    *header = (jts_trace_header){.version = JTS_TRACE_VERSION, .process = jts_os_process_id()};
    file->header = header;
    file->start_ticks = read_trace_clocks(&header->start_ns);
    do
        calibrate_trace(file);
    while (jts_os_now_ns() - header->start_ns < TRACE_CALIBRATION_NS);
    memcpy(header->magic, JTS_TRACE_MAGIC, sizeof header->magic);
    return JTS_OK;
}

jts_status jts_trace_file_finish(jts_trace_file *file)
{
    file->header->end_ticks = calibrate_trace(file);
    if (!file->error)
        return JTS_OK;
    errno = file->error;
    return JTS_FAIL_SYSTEM("calls are missing from %s", file->path);
}

static bool trace_has_its_descriptor(const jts_trace_file *file)
{
    uint64_t identity;
    return jts_file_identity(file->fd, &identity) && identity == file->identity;
}

static void unmap_trace_table(const jts_map *table)
{
    jts_os_unmap(table->slots, table->capacity * sizeof *table->slots);
}

static void drop_trace_tables(jts_trace_stream *stream)
{
    for (unsigned i = 0; i < stream->kept_count; i++)
        jts_os_unmap(stream->kept[i].bytes, stream->kept[i].capacity);
    unmap_trace_table(&stream->functions);
    unmap_trace_table(&stream->counters);
    stream->kept_count = 0;
    stream->functions = (jts_map){0};
    stream->counters = (jts_map){0};
}

void jts_trace_stream_prune(jts_trace_stream *stream, size_t live_functions)
{
    if (stream->functions.count > 2 * live_functions + TRACE_SPARE_FUNCTIONS) {
        stream->remapping = true;
        drop_trace_tables(stream);
        stream->remapping = false;
        memset(stream->memos, 0, sizeof stream->memos);
    }
}

void jts_trace_file_close(jts_trace_file *file)
{
    for (jts_trace_stream *stream = file->streams, *next; stream; stream = next) {
        next = stream->next;
        if (!stream->remapping) {
            drop_trace_tables(stream);
            jts_os_unmap(stream->chunk.bytes, stream->chunk.capacity);
        }
        jts_os_unmap(stream, sizeof *stream);
    }
    jts_os_unmap(file->header, jts_os_page_size());
    if (trace_has_its_descriptor(file))
        jts_file_close(file->fd);
    free(file->path);
    *file = (jts_trace_file){0};
}

void jts_trace_file_count_loss(jts_trace_file *file)
{
    if (file->header)
        atomic_fetch_add((_Atomic uint64_t *)&file->header->lost, 1);
}

static bool fail_trace(jts_trace_file *file, int error)
{
    int none = 0;
    atomic_compare_exchange_strong(&file->error, &none, error);
    return false;
}

bool jts_trace_stream_reserve(jts_trace_stream *stream, size_t size)
{
    jts_trace_file *file = stream->file;
    if (size < stream->chunk.capacity - stream->chunk.size)
        return true;
    if (file->error)
        return false;
    if (stream->kept_count == JTS_TRACE_KEPT_CHUNKS)
        return fail_trace(file, EFBIG);
    if (!trace_has_its_descriptor(file))
        return fail_trace(file, EBADF);

    /* Chunks start small for threads that do little. Those with counters must stay few. */
    const size_t most = stream->kept_count > JTS_TRACE_KEPT_CHUNKS / 4 ? JTS_TRACE_MAX_CHUNK_BYTES
                                                                       : TRACE_EVENT_CHUNK_BYTES;
    const size_t doubled = JTS_MIN(stream->chunk.capacity * 2, most);
    const size_t bytes = (size_t)jts_align_up(JTS_MAX(doubled, sizeof(jts_trace_chunk) + size + 1),
                                              jts_os_page_size());
    jts_trace_chunk *chunk =
        jts_file_map_new(file->fd, atomic_fetch_add(&file->size, bytes), bytes);
    if (!chunk)
        return fail_trace(file, errno);
    *chunk = (jts_trace_chunk){
        .size = (uint32_t)bytes, .stream = stream->number, .sequence = stream->chunk_count++};
    atomic_signal_fence(memory_order_release);
    chunk->magic = JTS_TRACE_CHUNK_MAGIC;

    stream->remapping = true;
    if (stream->chunk_has_counters)
        stream->kept[stream->kept_count++] = stream->chunk;
    else
        jts_os_unmap(stream->chunk.bytes, stream->chunk.capacity);
    stream->chunk = jts_writer_over(chunk, bytes);
    stream->chunk.size = sizeof *chunk;
    stream->chunk_has_counters = false;
    stream->remapping = false;
    calibrate_trace(file);
    return true;
}

/* Leaves the first byte for jts_trace_commit. */
static uint8_t *begin_trace_record(jts_trace_stream *stream, size_t text_bytes)
{
    return jts_trace_stream_reserve(stream, TRACE_NUMBERS_BYTES + text_bytes)
               ? jts_put_space(&stream->chunk, 1)
               : NULL;
}

static jts_trace_stream *add_trace_stream(jts_trace_file *file, const void *thread_storage)
{
    jts_trace_stream *stream = file->error ? NULL : jts_os_map(sizeof *stream);
    if (!stream) {
        fail_trace(file, ENOMEM);
        return NULL;
    }
    stream->file = file;
    stream->number = atomic_fetch_add(&file->stream_count, 1);
    stream->last_ticks = file->start_ticks;
    stream->thread_storage = thread_storage;
    stream->next = file->streams;
    while (!atomic_compare_exchange_weak(&file->streams, &stream->next, stream))
        continue;
    return stream;
}

jts_trace_stream *jts_trace_stream_find(jts_trace_file *file, const void *thread_storage,
                                        uint32_t thread)
{
    jts_trace_stream *stream = file->streams;
    while (stream && stream->thread_storage != thread_storage)
        stream = stream->next;
    if (!stream && file->header)
        stream = add_trace_stream(file, thread_storage);
    if (!stream || stream->thread == thread)
        return stream;
    uint8_t *record = begin_trace_record(stream, 0);
    if (!record)
        return NULL;
    jts_put_uleb(&stream->chunk, thread);
    jts_trace_commit(record, JTS_TRACE_THREAD);
    stream->thread = thread;
    return stream;
}

/* As jts_map_put would grow it, but without the allocator. */
static jts_map_slot *probe_trace_table(jts_trace_stream *stream, jts_map *table, uint64_t key)
{
    if (jts_map_is_full(table)) {
        const jts_map old = *table;
        const size_t capacity = JTS_MAX(old.capacity * 2, (size_t)256);
        jts_map_slot *slots = jts_os_map(capacity * sizeof *slots);
        if (!slots) {
            fail_trace(stream->file, ENOMEM);
            return NULL;
        }
        stream->remapping = true;
        jts_map_move(table, slots, capacity);
        stream->remapping = false;
        unmap_trace_table(&old);
    }
    return jts_map_probe(table, key);
}

static void put_trace_text(jts_writer *out, const char *text, size_t length)
{
    jts_put_uleb(out, length);
    jts_put(out, text, length);
}

uint32_t jts_trace_stream_function(jts_trace_stream *stream, uint64_t id, const jts_code *code)
{
    jts_map_slot *slot = probe_trace_table(stream, &stream->functions, id);
    if (!slot || slot->value)
        return slot ? (uint32_t)slot->value : 0;

    const size_t name_bytes = strnlen(code->name, JTS_TRACE_MAX_TEXT_BYTES);
    const size_t file_bytes = code->file ? strnlen(code->file, JTS_TRACE_MAX_TEXT_BYTES) : 0;
    uint8_t *record = begin_trace_record(stream, name_bytes + file_bytes);
    if (!record)
        return 0;
    jts_put_uleb(&stream->chunk, code->kind);
    jts_put_uleb(&stream->chunk, code->tier);
    jts_put_uleb(&stream->chunk, code->line);
    put_trace_text(&stream->chunk, code->name, name_bytes);
    put_trace_text(&stream->chunk, code->file, file_bytes);
    jts_trace_commit(record, JTS_TRACE_FUNCTION);
    *slot = (jts_map_slot){id, ++stream->function_count};
    stream->functions.count++;
    return stream->function_count;
}

uint64_t *jts_trace_stream_counter(jts_trace_stream *stream, uint32_t callee, uint32_t caller)
{
    const uint64_t key = (uint64_t)callee << 32 | caller;
    jts_map_slot *slot = probe_trace_table(stream, &stream->counters, key);
    if (!slot || slot->value)
        return slot ? jts_pointer(slot->value) : NULL;

    uint8_t *record = begin_trace_record(stream, 0);
    if (!record)
        return NULL;
    jts_put_uleb(&stream->chunk, callee);
    jts_put_uleb(&stream->chunk, caller);
    jts_put_padding(&stream->chunk, sizeof(uint64_t), 0);
    void *counter = jts_put_space(&stream->chunk, sizeof(uint64_t));
    jts_trace_commit(record, JTS_TRACE_COUNTER);
    stream->chunk_has_counters = true;
    *slot = (jts_map_slot){key, jts_address(counter)};
    stream->counters.count++;
    return counter;
}
