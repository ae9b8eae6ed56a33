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
    uint64_t step_us; /* between samples, where the profile lists none */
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
    file->step_us = JTS_MAX(data->summary.interval_ns / NS_PER_US, 1);
    if (data->summary.unit == JTS_UNIT_NANOSECONDS) {
        file->step_us = data->nodes[0].weight.total / NS_PER_US / MOST_TRACE_SAMPLES + 1;
        step = file->step_us * NS_PER_US;
    }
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

/* Each of these two returns the time of its last sample. */
static uint64_t put_listed_samples(jts_export *job, uint64_t time_us)
{
    const jts_profile_sample *samples = job->data->samples;
    for (size_t i = 0; i < job->data->sample_count; i++) {
        put_item(&job->out, i ? "," : "", samples[i].node + 1);
        jts_export_spill(job);
    }
    jts_put_text(&job->out, "],\n\"timeDeltas\":[");
    for (size_t i = 0; i < job->data->sample_count; i++) {
        put_item(&job->out, i ? "," : "", samples[i].time_ns / NS_PER_US - time_us);
        time_us = samples[i].time_ns / NS_PER_US;
        jts_export_spill(job);
    }
    return time_us;
}

/* In the order of the tree, so that a time line shows the flame graph. */
static uint64_t put_even_samples(cpuprofile *file, uint64_t time_us)
{
    jts_export *job = file->job;
    uint64_t count = 0;
    size_t depth = 0;
    uint32_t node = 0;
    do {
        for (uint64_t i = 0; i < file->hits[node]; i++) {
            put_item(&job->out, count++ ? "," : "", node + 1);
            jts_export_spill(job);
        }
    } while ((node = jts_tree_next(job->data->nodes, node, &depth)));
    jts_put_text(&job->out, "],\n\"timeDeltas\":[");
    for (uint64_t i = 0; i < count; i++) {
        put_item(&job->out, i ? "," : "", file->step_us);
        jts_export_spill(job);
    }
    return time_us + count * file->step_us;
}

static void put_profile(cpuprofile *file)
{
    const jts_profile_data *data = file->job->data;
    jts_writer *out = &file->job->out;
    jts_put_text(out, "{\"nodes\":[");
    put_nodes(file);
    jts_put_text(out, "],\n\"samples\":[");
    uint64_t start_us = data->summary.start_ns / NS_PER_US;
    uint64_t end_us;
    if (data->sample_count) {
        start_us = JTS_MIN(start_us, data->samples[0].time_ns / NS_PER_US);
        end_us = put_listed_samples(file->job, start_us);
        end_us = JTS_MAX(end_us, data->summary.end_ns / NS_PER_US);
    } else {
        end_us = put_even_samples(file, start_us);
    }
    put_item(out, "],\n\"startTime\":", start_us);
    put_item(out, ",\"endTime\":", end_us);
    jts_put_text(out, "}\n");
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
