/* Chrome DevTools' format. A node's id is its index plus one. */
#include "base/error.h"
#include "export/formats.h"
#include "export/json.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NS_PER_US = 1000, MOST_TRACE_SAMPLES = 200000 };

typedef struct cpuprofile {
    jts_export *job;
    jts_map scripts;
    jts_texts call_frames;
    uint64_t *hits;   /* by node */
    uint64_t step_ns; /* between samples that do not keep their own times */
} cpuprofile;

static uint64_t script_id(cpuprofile *file, const jts_symbol *symbol, jts_writer *out)
{
    if (!symbol->file[0] || symbol->kind == JTS_SYMBOL_NATIVE)
        return 0;
    const uint64_t key = jts_hash_bytes(symbol->file, strlen(symbol->file));
    if (!jts_map_get(&file->scripts, key) &&
        !jts_map_put(&file->scripts, key, file->scripts.count + 1))
        out->status = JTS_ERR_MEMORY;
    return jts_map_get(&file->scripts, key);
}

static void put_call_frame(jts_writer *out, size_t index, void *user)
{
    cpuprofile *file = user;
    const jts_symbol *symbol = &file->job->data->symbols[index];
    jts_put_text(out, ",\"callFrame\":{\"functionName\":");
    jts_put_json(out, json_string(jts_texts_at(&file->job->names, index)));
    jts_put_text(out, ",\"url\":");
    jts_put_json(out, jts_json_string(symbol->file));
    jts_put_format(out,
                   ",\"scriptId\":\"%" PRIu64 "\",\"lineNumber\":%" PRId64
                   ",\"columnNumber\":%" PRId64 "},\"hitCount\":",
                   script_id(file, symbol, out), (int64_t)symbol->line - 1,
                   (int64_t)symbol->column - 1);
}

/* Readers take all samples to be equally long, so a trace's time is dealt out in equal steps. */
static void count_hits(cpuprofile *file)
{
    const jts_profile_data *data = file->job->data;
    uint64_t step = 1;
    file->step_ns = JTS_MAX(data->summary.interval_ns, NS_PER_US);
    if (data->summary.unit == JTS_UNIT_NANOSECONDS)
        step = file->step_ns =
            (data->nodes[0].weight.total / NS_PER_US / MOST_TRACE_SAMPLES + 1) * NS_PER_US;
    uint64_t carried = step / 2;
    for (size_t i = 0; i < data->node_count; i++) {
        carried += data->nodes[i].weight.self;
        file->hits[i] = carried / step;
        carried %= step;
    }
}

static void put_item(jts_writer *out, const char *before, uint64_t number)
{
    jts_put_text(out, before);
    jts_put_decimal(out, number);
}

static void put_nodes(cpuprofile *file)
{
    const jts_profile_data *data = file->job->data;
    jts_writer *out = &file->job->out;
    size_t line = 0;
    for (uint32_t i = 0; i < data->node_count; i++) {
        put_item(out, i ? ",\n{\"id\":" : "{\"id\":", i + 1);
        jts_put_piece(out, &file->call_frames, data->nodes[i].symbol);
        jts_put_decimal(out, file->hits[i]);
        const uint32_t first_child = data->nodes[i].first_child;
        for (uint32_t child = first_child; child; child = data->nodes[child].next_sibling)
            put_item(out, child == first_child ? ",\"children\":[" : ",", child + 1);
        jts_put_text(out, first_child ? "]" : "");
        const size_t first_line = line;
        for (; line < data->line_count && data->lines[line].node == i; line++) {
            put_item(out, line == first_line ? ",\"positionTicks\":[{\"line\":" : "},{\"line\":",
                     data->lines[line].line);
            put_item(out, ",\"ticks\":", data->lines[line].self);
        }
        jts_put_text(out, line > first_line ? "}]}" : "}");
        jts_export_spill(file->job);
    }
}

/* Of a list that can have millions. */
static inline void put_number(jts_export *job, size_t index, uint64_t number)
{
    if (index)
        jts_put_int(&job->out, ',', 1);
    jts_put_decimal(&job->out, number);
    jts_export_spill(job);
}

/* In the order of the tree, so that a time line shows the flame graph. Returns how many. */
static size_t put_unlisted_samples(cpuprofile *file)
{
    size_t count = 0;
    size_t depth = 0;
    uint32_t node = 0;
    do {
        for (uint64_t i = 0; i < file->hits[node]; i++)
            put_number(file->job, count++, node + 1);
    } while ((node = jts_tree_next(file->job->data->nodes, node, &depth)));
    return count;
}

static bool has_one_thread(const jts_profile_data *data)
{
    for (size_t i = 1; i < data->sample_count; i++)
        if (data->samples[i].thread != data->samples[0].thread)
            return false;
    return true;
}

/* Thread after thread. Turns each thread's count into the place of its next sample, plus one. */
static bool sort_by_thread(const jts_profile_data *data, uint32_t *nodes)
{
    jts_map places = {0};
    for (size_t i = 0; i < data->sample_count; i++) {
        const uint32_t thread = data->samples[i].thread;
        if (!jts_map_put(&places, thread, jts_map_get(&places, thread) + 1)) {
            jts_map_free(&places);
            return false;
        }
    }
    uint64_t next = 1;
    for (size_t i = 0; i < places.capacity; i++) {
        const uint64_t count = places.slots[i].value;
        places.slots[i].value = count ? next : 0;
        next += count;
    }
    for (size_t i = 0; i < data->sample_count; i++)
        nodes[jts_map_probe(&places, data->samples[i].thread)->value++ - 1] = data->samples[i].node;
    jts_map_free(&places);
    return true;
}

static void put_listed_samples(jts_export *job, bool one_thread)
{
    const jts_profile_data *data = job->data;
    uint32_t *sorted = one_thread ? NULL : calloc(data->sample_count, sizeof *sorted);
    if (!one_thread && (!sorted || !sort_by_thread(data, sorted)))
        job->out.status = JTS_ERR_MEMORY;
    for (size_t i = 0; i < data->sample_count; i++)
        put_number(job, i, (sorted ? sorted[i] : data->samples[i].node) + 1);
    free(sorted);
}

static void put_profile(cpuprofile *file)
{
    jts_export *job = file->job;
    const jts_profile_data *data = job->data;
    jts_put_text(&job->out, "{\"nodes\":[");
    put_nodes(file);
    jts_put_text(&job->out, "],\n\"samples\":[");
    const bool one_thread = has_one_thread(data);
    size_t count = data->sample_count;
    if (count)
        put_listed_samples(job, one_thread);
    else
        count = put_unlisted_samples(file);

    /* Readers weigh a sample by the time until the next. On a CPU clock that would credit a sleep
     * to the function before it, and threads would take time from each other. */
    const bool own_times =
        data->sample_count && one_thread &&
        (data->summary.clock == JTS_CLOCK_WALL || data->summary.clock == JTS_CLOCK_NONE);
    const uint64_t start_ns = own_times ? JTS_MIN(data->summary.start_ns, data->samples[0].time_ns)
                                        : data->summary.start_ns;
    uint64_t time_us = start_ns / NS_PER_US;
    jts_put_text(&job->out, "],\n\"timeDeltas\":[");
    for (size_t i = 0; i < count; i++) {
        const uint64_t ns =
            own_times ? data->samples[i].time_ns : start_ns + (i + 1) * file->step_ns;
        put_number(job, i, ns / NS_PER_US - time_us);
        time_us = ns / NS_PER_US;
    }
    put_item(&job->out, "],\n\"startTime\":", start_ns / NS_PER_US);
    put_item(&job->out, ",\"endTime\":",
             own_times ? JTS_MAX(time_us, data->summary.end_ns / NS_PER_US) : time_us);
    jts_put_text(&job->out, "}\n");
}

jts_status jts_export_cpuprofile(jts_export *job)
{
    JTS_TRY(jts_names_make(&job->names, job->data->symbols, job->data->symbol_count, false));
    cpuprofile file = {.job = job, .hits = calloc(job->data->node_count, sizeof(uint64_t))};
    if (!file.hits)
        return JTS_FAIL_MEMORY();
    const jts_status status =
        jts_texts_make(&file.call_frames, job->data->symbol_count, put_call_frame, &file);
    if (status == JTS_OK) {
        count_hits(&file);
        put_profile(&file);
    }
    jts_texts_free(&file.call_frames);
    jts_map_free(&file.scripts);
    free(file.hits);
    return status;
}
