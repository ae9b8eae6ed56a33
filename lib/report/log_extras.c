/* The records that jitscope adds to V8's, as docs/sampler.md lists them. */
#include "base/error.h"
#include "report/log.h"

#include <inttypes.h>

enum { NEWEST_FORMAT = 1 };

const char *const jts_log_truncations[JTS_TRUNCATION_COUNT] = {"unknown-code", "out-of-bounds",
                                                               "no-progress", "too-deep"};

/* A word from a later release reads as the first. */
static unsigned read_word(jts_fields *fields, const char *const *words, size_t count)
{
    const jts_span word = jts_field_text(fields);
    for (unsigned i = 0; i < count; i++)
        if (jts_span_is(word, words[i]))
            return i;
    return 0;
}

static jts_status read_version(jts_log *log, jts_fields *fields)
{
    const uint64_t format = jts_field_number(fields);
    if (fields->bad)
        return JTS_OK;
    if (format > NEWEST_FORMAT)
        return JTS_FAIL(JTS_ERR_UNSUPPORTED,
                        "%s is in format %" PRIu64 ", which needs a later jitscope",
                        log->records.in->name, format);
    log->is_ours = true;
    log->libraries.layout = JTS_LAYOUT_MODULE;
    log->spelling = JTS_SPELLING_BYTES;
    return JTS_OK;
}

static jts_status read_process(jts_log *log, jts_fields *fields)
{
    jts_field_number(fields);
    jts_field_text(fields);
    log->extras.start_ns = jts_field_number(fields);
    return JTS_OK;
}

static jts_status read_description(jts_log *log, jts_fields *fields)
{
    static const char *const kinds[] = {"function", "stub",   "builtin", "regexp",
                                        "callback", "getter", "setter",  "hook-stub"};
    static const char *const tiers[] = {"none", "interpreted", "baseline", "middle", "optimized"};
    jts_field_number(fields);
    jts_code code = {.kind = read_word(fields, kinds, JTS_COUNT(kinds))};
    code.tier = read_word(fields, tiers, JTS_COUNT(tiers));
    code.function = jts_field_number(fields);
    code.token = jts_field_number(fields);
    code.line = (uint32_t)jts_field_number(fields);
    code.name = jts_log_string(log, fields);
    code.file = jts_log_string(log, fields);
    log->extras.code = fields->bad ? (jts_code){0} : code;
    log->extras.lines.count = log->extras.inlined.count = 0;
    return JTS_OK;
}

static jts_status read_lines(jts_log *log, jts_fields *fields)
{
    while (log->listener->wants_symbols && !fields->used_up && !fields->bad) {
        jts_line line = {.offset = (uint32_t)jts_field_number(fields)};
        line.line = (uint32_t)jts_field_number(fields);
        if (!JTS_ARRAY_PUSH(&log->extras.lines, line))
            return JTS_FAIL_MEMORY();
    }
    if (fields->bad)
        log->extras.lines.count = 0;
    return JTS_OK;
}

static jts_status read_inlined(jts_log *log, jts_fields *fields)
{
    if (!log->listener->wants_symbols)
        return JTS_OK;
    jts_inlined range = {.offset = (uint32_t)jts_field_number(fields)};
    range.size = (uint32_t)jts_field_number(fields);
    range.line = (uint32_t)jts_field_number(fields);
    range.call_line = (uint32_t)jts_field_number(fields);
    range.name = jts_log_string(log, fields);
    range.file = jts_log_string(log, fields);
    return fields->bad || JTS_ARRAY_PUSH(&log->extras.inlined, range) ? JTS_OK : JTS_FAIL_MEMORY();
}

static jts_status read_thread(jts_log *log, jts_fields *fields)
{
    log->extras.thread = (uint32_t)jts_field_number(fields);
    return JTS_OK;
}

static jts_status read_truncated(jts_log *log, jts_fields *fields)
{
    log->extras.truncation = 1 + read_word(fields, jts_log_truncations, JTS_TRUNCATION_COUNT);
    return JTS_OK;
}

static jts_status read_inner(jts_log *log, jts_fields *fields)
{
    log->extras.inner.count = 0;
    while (!fields->used_up && !fields->bad) {
        if (!JTS_ARRAY_PUSH(&log->extras.inner, jts_field_number(fields)))
            return JTS_FAIL_MEMORY();
        fields->bad |= log->extras.inner.count > JTS_LOG_MAX_FRAMES / 2;
    }
    if (fields->bad)
        log->extras.inner.count = 0;
    return JTS_OK;
}

static jts_status read_totals(jts_log *log, jts_fields *fields)
{
    static const char *const clocks[] = {"cpu", "wall", "instructions", "none"};
    __typeof__(log->extras.totals) totals = {.ticks = log->ticks_read};
    totals.time_us = jts_field_number(fields);
    totals.lost_ticks = jts_field_number(fields);
    totals.lost_code_events = jts_field_number(fields);
    totals.cpu_us = jts_field_number(fields);
    totals.clock = read_word(fields, clocks, JTS_COUNT(clocks));
    const uint64_t interval = jts_field_number(fields);
    if (!fields->bad) {
        log->extras.totals = totals;
        log->interval_us = interval ? interval : log->interval_us;
    }
    return JTS_OK;
}

jts_record_reader *jts_log_extra_reader(jts_span name)
{
    static const struct {
        const char *name;
        jts_record_reader *read;
    } readers[] = {
        {"thread", read_thread},       {"inner", read_inner},     {"code", read_description},
        {"lines", read_lines},         {"inlined", read_inlined}, {"totals", read_totals},
        {"truncated", read_truncated}, {"process", read_process}, {"version", read_version}};
    for (size_t i = 0; i < JTS_COUNT(readers); i++)
        if (jts_span_is(name, readers[i].name))
            return readers[i].read;
    return NULL;
}
