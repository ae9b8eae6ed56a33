/* The page in page/, with the profile as JSON inside it. page/model.js describes that JSON. */
#include "base/error.h"
#include "export/hot_lines.h"
#include "export/json.h"

#include <page.h>

static json_t *describe_summary(const jts_profile_summary *summary)
{
    static const char *const clocks[] = {"cpu", "wall", "instructions", "none"};
    const uint64_t span = summary->end_ns - JTS_MIN(summary->start_ns, summary->end_ns);
    return json_pack("{so ss ss sI sI sI sI}", "title", jts_json_string(summary->title), "unit",
                     summary->unit == JTS_UNIT_TICKS ? "ticks" : "nanoseconds", "clock",
                     clocks[summary->clock], "intervalNs", (json_int_t)summary->interval_ns,
                     "durationNs", (json_int_t)span, "lost", (json_int_t)summary->lost, "truncated",
                     (json_int_t)summary->truncated);
}

/* `functions` gains a symbol for each function, whatever its tiers. */
static void put_symbols(jts_export *job, jts_profile *functions)
{
    jts_map identities = {0};
    for (size_t i = 0; i < job->data->symbol_count; i++) {
        const jts_symbol *symbol = &job->data->symbols[i];
        jts_put_format(&job->out, "%s[%u,\"%s\"]", i ? "," : "",
                       jts_profile_merged_symbol(functions, &identities, *symbol),
                       jts_symbol_category(symbol));
        jts_export_spill(job);
    }
    jts_map_free(&identities);
}

static jts_status put_functions(jts_export *job, const jts_profile *functions)
{
    if (functions->tree.failed)
        return JTS_FAIL_MEMORY();
    const jts_symbol *symbols = functions->symbols.items;
    JTS_TRY(jts_names_make(&job->names, symbols, functions->symbols.count, false));
    for (size_t i = 0; i < functions->symbols.count; i++) {
        jts_put_text(&job->out, i ? "," : "");
        jts_put_json(&job->out,
                     json_pack("[soI]", jts_texts_at(&job->names, i),
                               jts_json_string(symbols[i].file), (json_int_t)symbols[i].line));
        jts_export_spill(job);
    }
    return JTS_OK;
}

static jts_status put_symbols_and_functions(jts_export *job)
{
    jts_profile *functions;
    JTS_TRY(jts_profile_create("", JTS_UNIT_TICKS, &functions));
    jts_put_text(&job->out, ",\n\"symbols\":[");
    put_symbols(job, functions);
    jts_put_text(&job->out, "],\n\"functions\":[");
    const jts_status status = put_functions(job, functions);
    jts_put_text(&job->out, "]");
    jts_profile_drop(functions);
    return status;
}

static void put_nodes(jts_export *job)
{
    jts_put_text(&job->out, ",\n\"nodes\":[");
    for (size_t i = 0; i < job->data->node_count; i++) {
        const jts_profile_node *node = &job->data->nodes[i];
        const uint64_t fields[] = {node->parent, node->symbol, node->weight.self,
                                   node->weight.calls};
        for (size_t field = 0; field < JTS_COUNT(fields); field++) {
            jts_put(&job->out, ",", i || field);
            jts_put_decimal(&job->out, fields[field]);
        }
        jts_export_spill(job);
    }
    jts_put_text(&job->out, "]");
}

jts_status jts_export_html(jts_export *job)
{
    jts_put(&job->out, page_before_profile, sizeof page_before_profile);
    jts_put_text(&job->out, "{\"summary\":");
    jts_put_json(&job->out, describe_summary(&job->data->summary));
    JTS_TRY(put_symbols_and_functions(job));
    put_nodes(job);
    jts_put_text(&job->out, ",\n\"files\":");
    JTS_TRY(jts_put_hot_lines(job));
    jts_put_text(&job->out, "}");
    jts_put(&job->out, page_after_profile, sizeof page_after_profile);
    return JTS_OK;
}
