/* Google's pprof format. Protocol buffers merge when they are concatenated, so the file is written
 * as many small profiles and is never whole in memory. A function's id is its symbol's index plus
 * one. */
#include "base/error.h"
#include "export/formats.h"
#include "export/json.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pprof.pb-c.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { ONLY_MAPPING = 1, CHUNK_BYTES = 1 << 16, MOST_VARINT_BYTES = 10 };

/* Samples are most of the file, and those of a node differ only in a few bytes, so they are put
 * together from these tags and not packed field by field. */
enum {
    TAG_PROFILE_SAMPLE = 2 << 3 | 2,
    TAG_SAMPLE_LOCATIONS = 1 << 3 | 2, /* packed, innermost first */
    TAG_SAMPLE_VALUE = 2 << 3,
    TAG_SAMPLE_LABEL = 3 << 3 | 2,
    TAG_LABEL_KEY = 1 << 3,
    TAG_LABEL_STRING = 2 << 3
};

typedef struct pprof {
    jts_export *job;
    gzFile gzip;
    jts_writer packed;
    jts_writer text;
    int64_t string_count;
    jts_map line_locations; /* those with no line have their function's id */
    jts_map thread_names;
    uint64_t thread_key;
    size_t value_count;
    jts_writer callers; /* of the node whose samples are being written */
} pprof;

static void compress_packed(pprof *file)
{
    gzwrite(file->gzip, file->packed.bytes, (unsigned)file->packed.size);
    file->packed.size = 0;
}

static void put_part(pprof *file, const JtsPprof__Profile *part)
{
    uint8_t *space = jts_put_space(&file->packed, jts_pprof__profile__get_packed_size(part));
    if (space)
        jts_pprof__profile__pack(part, space);
    if (file->packed.size >= CHUNK_BYTES)
        compress_packed(file);
}

/* A part that holds one element of a repeated field. */
#define PUT_ELEMENT(file, field, element)                                                          \
    do {                                                                                           \
        JtsPprof__Profile part = JTS_PPROF__PROFILE__INIT;                                         \
        __typeof__(*part.field) elements[] = {element};                                            \
        part.n_##field = 1;                                                                        \
        part.field = elements;                                                                     \
        put_part(file, &part);                                                                     \
    } while (0)

static int64_t put_string(pprof *file, const char *text)
{
    if (!text[0] && file->string_count)
        return 0;
    file->text.size = 0;
    jts_put_utf8(&file->text, text, strlen(text) + 1);
    if (file->text.status == JTS_OK)
        PUT_ELEMENT(file, string_table, (char *)file->text.bytes);
    return file->string_count++;
}

static JtsPprof__ValueType put_sample_type(pprof *file, const char *name, const char *unit)
{
    JtsPprof__ValueType type = JTS_PPROF__VALUE_TYPE__INIT;
    type.type = put_string(file, name);
    type.unit = put_string(file, unit);
    PUT_ELEMENT(file, sample_type, &type);
    file->value_count++;
    return type;
}

static void put_header(pprof *file)
{
    const jts_profile_summary *summary = &file->job->data->summary;
    const bool ticks = summary->unit == JTS_UNIT_TICKS;
    const bool cpu = ticks && summary->clock == JTS_CLOCK_CPU;
    put_string(file, "");
    JtsPprof__ValueType period = put_sample_type(file, ticks ? "samples" : "calls", "count");
    if (!ticks || summary->interval_ns)
        period = put_sample_type(file, cpu ? "cpu" : "wall", "nanoseconds");

    char losses[80];
    (void)snprintf(losses, sizeof losses, "%" PRIu64 " lost, %" PRIu64 " truncated", summary->lost,
                   summary->truncated);
    int64_t comments[2];
    comments[0] = put_string(file, summary->title);
    comments[1] = put_string(file, losses);
    JtsPprof__Profile header = JTS_PPROF__PROFILE__INIT;
    header.time_nanos = (int64_t)summary->epoch_ns;
    if (summary->end_ns > summary->start_ns)
        header.duration_nanos = (int64_t)(summary->end_ns - summary->start_ns);
    header.period_type = &period;
    header.period = ticks && summary->interval_ns ? (int64_t)summary->interval_ns : 1;
    header.n_comment = summary->lost || summary->truncated ? 2 : 1;
    header.comment = comments;
    put_part(file, &header);

    /* Tells pprof that there is nothing left to symbolise. */
    JtsPprof__Mapping mapping = JTS_PPROF__MAPPING__INIT;
    mapping.id = ONLY_MAPPING;
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    PUT_ELEMENT(file, mapping, &mapping);
}

static void put_location(pprof *file, uint64_t id, uint32_t symbol, uint32_t line_number)
{
    JtsPprof__Line line = JTS_PPROF__LINE__INIT;
    line.function_id = symbol + 1;
    line.line = line_number;
    JtsPprof__Location location = JTS_PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = ONLY_MAPPING;
    location.n_line = 1;
    location.line = (JtsPprof__Line *[]){&line};
    PUT_ELEMENT(file, location, &location);
}

static void put_function(pprof *file, uint32_t index)
{
    const jts_symbol *symbol = &file->job->data->symbols[index];
    JtsPprof__Function function = JTS_PPROF__FUNCTION__INIT;
    function.id = index + 1;
    function.name = put_string(file, jts_texts_at(&file->job->names, index));
    function.filename = put_string(file, symbol->file);
    function.start_line = symbol->line;
    PUT_ELEMENT(file, function, &function);
    put_location(file, index + 1, index, 0);
}

static uint64_t line_location(pprof *file, uint32_t symbol, uint32_t line)
{
    const uint64_t key = (uint64_t)symbol << 32 | line;
    uint64_t id = jts_map_get(&file->line_locations, key);
    if (!id) {
        id = file->job->data->symbol_count + file->line_locations.count + 1;
        put_location(file, id, symbol, line);
        if (!jts_map_put(&file->line_locations, key, id))
            file->packed.status = JTS_ERR_MEMORY;
    }
    return id;
}

static uint64_t thread_name(pprof *file, uint32_t thread)
{
    uint64_t name = jts_map_get(&file->thread_names, thread);
    if (!name) {
        if (!file->thread_key)
            file->thread_key = (uint64_t)put_string(file, "thread");
        char number[16];
        (void)snprintf(number, sizeof number, "%" PRIu32, thread);
        name = (uint64_t)put_string(file, number);
        if (!jts_map_put(&file->thread_names, thread, name))
            file->packed.status = JTS_ERR_MEMORY;
    }
    return name;
}

static size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

static void put_field(jts_writer *out, unsigned tag, uint64_t value)
{
    jts_put_int(out, tag, 1);
    jts_put_uleb(out, value);
}

static void put_sample(pprof *file, jts_share share)
{
    const jts_profile_summary *summary = &file->job->data->summary;
    const jts_profile_node *node = &file->job->data->nodes[share.node];
    const uint64_t leaf =
        share.line ? line_location(file, node->symbol, share.line) : node->symbol + 1;
    const bool ticks = summary->unit == JTS_UNIT_TICKS;

    uint8_t bytes[5 * (1 + MOST_VARINT_BYTES)];
    jts_writer rest = jts_writer_over(bytes, sizeof bytes);
    if (share.thread) {
        const uint64_t name = thread_name(file, share.thread);
        put_field(&rest, TAG_SAMPLE_LABEL, 2 + varint_size(file->thread_key) + varint_size(name));
        put_field(&rest, TAG_LABEL_KEY, file->thread_key);
        put_field(&rest, TAG_LABEL_STRING, name);
    }
    put_field(&rest, TAG_SAMPLE_VALUE, ticks ? share.self : node->weight.calls);
    if (file->value_count > 1)
        put_field(&rest, TAG_SAMPLE_VALUE, ticks ? share.self * summary->interval_ns : share.self);

    jts_writer *out = &file->packed;
    const size_t stack_size = varint_size(leaf) + file->callers.size;
    put_field(out, TAG_PROFILE_SAMPLE, 1 + varint_size(stack_size) + stack_size + rest.size);
    put_field(out, TAG_SAMPLE_LOCATIONS, stack_size);
    jts_put_uleb(out, leaf);
    jts_put(out, file->callers.bytes, file->callers.size);
    jts_put(out, bytes, rest.size);
    if (out->size >= CHUNK_BYTES)
        compress_packed(file);
}

static void put_samples(pprof *file)
{
    const jts_profile *view = file->job->view;
    const jts_profile_node *nodes = view->data.nodes;
    size_t share = 0;
    for (uint32_t i = 0; i < view->data.node_count; i++) {
        uint64_t unshared = nodes[i].weight.self;
        if (!unshared && !nodes[i].weight.calls)
            continue;
        file->callers.size = 0;
        for (uint32_t node = nodes[i].parent; node; node = nodes[node].parent)
            jts_put_uleb(&file->callers, nodes[node].symbol + 1);
        for (; share < view->shares.count && view->shares.items[share].node == i; share++) {
            put_sample(file, view->shares.items[share]);
            unshared -= view->shares.items[share].self;
        }
        if (unshared || nodes[i].weight.calls)
            put_sample(file, (jts_share){.node = i, .self = unshared});
    }
}

static void put_profile(pprof *file)
{
    put_header(file);
    for (uint32_t i = 0; i < file->job->data->symbol_count; i++)
        put_function(file, i);
    put_samples(file);
    compress_packed(file);
}

jts_status jts_export_pprof(jts_export *job)
{
    JTS_TRY(jts_names_make(&job->names, job->data->symbols, job->data->symbol_count, true));
    const int fd = fcntl(fileno(job->stream), F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return JTS_FAIL_SYSTEM("cannot write %s", job->path);
    uint8_t callers[JTS_PROFILE_MAX_DEPTH * MOST_VARINT_BYTES / 2];
    pprof file = {.job = job,
                  .callers = jts_writer_over(callers, sizeof callers),
                  .gzip = gzdopen(fd, "wb1")};
    if (!file.gzip) {
        close(fd);
        return JTS_FAIL_MEMORY();
    }
    put_profile(&file);
    int error;
    gzerror(file.gzip, &error);
    const int closed = gzclose(file.gzip);
    error = error ? error : closed;
    jts_status status = JTS_OK;
    if (error == Z_ERRNO)
        status = JTS_FAIL_SYSTEM("cannot write %s", job->path);
    else if (error || file.packed.status != JTS_OK || file.text.status != JTS_OK)
        status = JTS_FAIL_MEMORY();
    jts_writer_free(&file.packed);
    jts_writer_free(&file.text);
    jts_map_free(&file.line_locations);
    jts_map_free(&file.thread_names);
    return status;
}
