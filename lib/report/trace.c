#include "report/trace.h"

#include "base/error.h"
#include "report/rows.h"
#include "report/trace_views.h"

#define UNREGISTERED_NAME "(unregistered code)"

bool jts_trace_is(const jts_input *in)
{
    return jts_span_starts((jts_span){in->at, in->end}, JTS_TRACE_MAGIC);
}

void jts_put_traced_name(jts_writer *out, const jts_trace_reader *reader, uint32_t symbol)
{
    const jts_symbol *named = &reader->profile->symbols.items[symbol];
    jts_put_text(out, jts_tier_markers[named->tier]);
    jts_put_text(out, symbol ? named->name : UNREGISTERED_NAME);
    if (named->file[0])
        jts_put_format(out, named->line ? " %s:%u" : " %s", named->file, named->line);
    jts_put_int(out, 0, 1);
}

jts_status jts_trace_print(jts_input *in, jts_report_format format,
                           const jts_report_options *options, FILE *out)
{
    if (format == JTS_REPORT_PREPROCESS || format == JTS_REPORT_SYMBOLS)
        return JTS_FAIL(JTS_ERR_UNSUPPORTED, "%s is a call trace, and this format needs a tick log",
                        in->name);
    jts_trace_reader reader = {.in = in, .options = options};
    JTS_TRY(jts_profile_create(jts_input_title(in), JTS_UNIT_NANOSECONDS, &reader.profile));
    const jts_status status =
        format == JTS_REPORT_TRACE_JSON
            ? jts_trace_print_json(&reader, out)
            : jts_trace_print_table(&reader, format == JTS_REPORT_SUMMARY, out);
    jts_profile_release(reader.profile);
    return status;
}

static jts_status enter_path(jts_trace_reader *reader, jts_traced_call *call,
                             const jts_traced_call *caller)
{
    jts_profile *profile = reader->profile;
    call->node = call->symbol ? jts_tree_child(&profile->tree, caller->node, call->symbol)
                              : jts_profile_special(profile, caller->node, UNREGISTERED_NAME);
    profile->tree.nodes.items[call->node].weight.calls++;
    return JTS_OK;
}

static jts_status leave_path(jts_trace_reader *reader, const jts_traced_call *call, uint64_t end,
                             bool returned)
{
    (void)returned;
    reader->profile->tree.nodes.items[call->node].weight.self +=
        end - call->start - call->in_callees;
    return JTS_OK;
}

static jts_status build_paths(jts_trace_reader *reader)
{
    static const jts_trace_visitor visitor = {.enter = enter_path, .leave = leave_path};
    JTS_TRY(jts_trace_read(reader, &visitor));
    JTS_TRY(jts_trace_require_times(reader));
    jts_profile *profile = reader->profile;
    for (size_t i = 0; i < profile->tree.nodes.count; i++) {
        jts_weight *weight = &profile->tree.nodes.items[i].weight;
        weight->self = jts_trace_ns(reader, weight->self);
    }
    jts_profile_summary *summary = &profile->data.summary;
    summary->clock = JTS_CLOCK_WALL;
    summary->start_ns = reader->header.start_ns;
    summary->end_ns = summary->start_ns + jts_trace_ns(reader, reader->last_ticks);
    summary->lost = reader->header.lost;
    return jts_profile_finish(profile);
}

jts_status jts_trace_to_profile(jts_input *in, const jts_report_options *options,
                                jts_profile **profile)
{
    jts_trace_reader reader = {.in = in, .options = options};
    JTS_TRY(jts_profile_create(jts_input_title(in), JTS_UNIT_NANOSECONDS, &reader.profile));
    const jts_status status = build_paths(&reader);
    if (status == JTS_OK)
        *profile = reader.profile;
    else
        jts_profile_release(reader.profile);
    return status;
}
