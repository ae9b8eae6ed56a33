#include "report/log.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LINES_TO_RECOGNISE = 100 };

jts_status jts_log_init(jts_log *log, jts_input *in, const jts_report_options *options)
{
    *log = (jts_log){.options = options,
                     .records.in = in,
                     .spelling = JTS_SPELLING_ESCAPED,
                     .naming = 1,
                     .interval_us = 1000};
    jts_rows_init(&log->rows, options);
    log->frames = calloc(JTS_LOG_MAX_FRAMES, sizeof *log->frames);
    if (!log->frames || log->rows.failed)
        return JTS_FAIL_MEMORY();
    return jts_libraries_init(&log->libraries, options);
}

void jts_log_free(jts_log *log)
{
    jts_rows_free(&log->rows);
    jts_libraries_free(&log->libraries);
    jts_code_map_free(&log->code);
    jts_map_free(&log->name_uses);
    jts_map_free(&log->code_chunks);
    free(log->frames);
    free(log->extras.inner.items);
    free(log->extras.lines.items);
    free(log->extras.inlined.items);
}

void jts_log_count(jts_log *log, jts_log_trouble trouble)
{
    jts_log_tally *tally = &log->troubles[trouble];
    const bool is_listed =
        tally->line_count && tally->lines[tally->line_count - 1] == log->records.line;
    if (!is_listed && tally->line_count < JTS_COUNT(tally->lines))
        tally->lines[tally->line_count++] = log->records.line;
    tally->count++;
}

const char *jts_log_string(jts_log *log, jts_fields *fields)
{
    const jts_span text = log->is_2014 ? jts_field_quoted(fields) : jts_field_text(fields);
    return jts_rows_text(&log->rows, jts_rows_string(&log->rows, text, log->spelling));
}

/* Old logs have no version, so the first quoted string tells. */
static void notice_quotes(jts_log *log, const jts_fields *fields)
{
    if (!log->is_ours && jts_span_starts(fields->rest, "\"")) {
        log->is_2014 = true;
        log->spelling = JTS_SPELLING_QUOTED;
    }
}

static jts_status read_library(jts_log *log, jts_fields *fields)
{
    notice_quotes(log, fields);
    /* V8 does not escape the path, so it runs up to the first address. */
    const jts_span rest = fields->rest;
    const char *comma = memmem(rest.at, jts_span_size(rest), ",0x", 3);
    const jts_span text = {rest.at, comma ? comma : rest.end};
    fields->rest.at = comma ? comma + 1 : rest.end;
    const jts_addr start = jts_field_number(fields);
    const jts_addr end = jts_field_number(fields) + log->is_ours;
    fields->bad |= start > end;
    if (fields->bad)
        return JTS_OK;

    const bool is_windows = jts_span_size(text) > 3 && text.at[1] == ':' && text.at[3] != '\\';
    const uint32_t path =
        jts_rows_string(&log->rows, text, is_windows ? JTS_SPELLING_RAW : log->spelling);
    jts_mapping mapping;
    JTS_TRY(
        jts_libraries_add(&log->libraries, jts_rows_text(&log->rows, path), start, end, &mapping));
    return log->listener->library ? log->listener->library(log, &mapping) : JTS_OK;
}

static jts_status read_profiler(jts_log *log, jts_fields *fields)
{
    notice_quotes(log, fields);
    const char *word = jts_log_string(log, fields);
    log->has_end = !strcmp(word, "end");
    if (!strcmp(word, "begin") && !fields->used_up) {
        const uint64_t interval = jts_field_number(fields);
        if (interval)
            log->interval_us = log->is_2014 ? interval * 1000 : interval;
    }
    return JTS_OK;
}

static jts_status read_move(jts_log *log, jts_fields *fields)
{
    const jts_addr from = jts_field_number(fields);
    const jts_addr to = jts_field_number(fields);
    if (fields->bad)
        return JTS_OK;
    const jts_status status = jts_code_map_move(&log->code, from, to);
    if (status == JTS_ERR_NOT_FOUND)
        jts_log_count(log, JTS_TROUBLE_UNKNOWN_CODE);
    fields->bad = status == JTS_ERR_WRAPPED_RANGE;
    if (status == JTS_ERR_MEMORY || !jts_map_put(&log->code_chunks, jts_log_chunk_of(to), 1))
        return JTS_FAIL_MEMORY();
    return JTS_OK;
}

static jts_status read_delete(jts_log *log, jts_fields *fields)
{
    const jts_addr start = jts_field_number(fields);
    if (!fields->bad && !jts_code_map_remove(&log->code, start))
        jts_log_count(log, JTS_TROUBLE_UNKNOWN_CODE);
    return JTS_OK;
}

static jts_status read_function_move(jts_log *log, jts_fields *fields)
{
    const jts_addr from = jts_field_number(fields);
    const jts_addr to = jts_field_number(fields);
    if (!fields->bad)
        jts_code_map_move_function(&log->code, from, to);
    return JTS_OK;
}

static jts_code_entry *read_code_start(jts_log *log, jts_fields *fields)
{
    const jts_addr start = jts_field_number(fields);
    jts_code_entry *entry = jts_code_map_search(&log->code, start);
    return entry && entry->start == start ? entry : NULL;
}

static jts_status read_script(jts_log *log, jts_fields *fields)
{
    if (!log->listener->script)
        return JTS_OK;
    const uint64_t id = jts_field_number(fields);
    const char *url = jts_log_string(log, fields);
    const jts_span text = jts_field_rest(fields);
    return fields->bad ? JTS_OK : log->listener->script(log, id, url, text);
}

static jts_status read_positions(jts_log *log, jts_fields *fields)
{
    if (!log->listener->positions)
        return JTS_OK;
    jts_log_positions record = {.entry = read_code_start(log, fields)};
    record.script = jts_field_number(fields);
    record.start = jts_field_signed(fields);
    record.end = jts_field_signed(fields);
    record.positions = jts_field_text(fields);
    record.inlinings = jts_field_text(fields);
    record.functions = jts_field_text(fields);
    return fields->bad || !record.entry ? JTS_OK : log->listener->positions(log, &record);
}

static jts_status read_deopt(jts_log *log, jts_fields *fields)
{
    if (!log->listener->deopt || log->is_2014)
        return JTS_OK;
    jts_log_deopt record = {.time_us = jts_field_number(fields)};
    jts_field_number(fields);
    record.entry = read_code_start(log, fields);
    record.inlining = jts_field_signed(fields);
    record.script_offset = jts_field_signed(fields);
    record.kind = jts_log_string(log, fields);
    record.place = jts_log_string(log, fields);
    record.reason = jts_log_string(log, fields);
    return fields->bad || !record.entry ? JTS_OK : log->listener->deopt(log, &record);
}

static jts_status read_runtime_timer(jts_log *log, jts_fields *fields)
{
    const char *wanted = log->options->runtime_timer;
    log->in_wanted_timer = wanted && !strcmp(jts_log_string(log, fields), wanted);
    return JTS_OK;
}

static jts_status read_timer_event(jts_log *log, jts_fields *fields)
{
    (void)fields;
    log->distortion_us += log->options->distortion_ns / 1000;
    return JTS_OK;
}

static jts_status read_marker(jts_log *log, jts_fields *fields)
{
    (void)fields;
    log->markers_passed++;
    return JTS_OK;
}

static jts_status read_allocation(jts_log *log, jts_fields *fields)
{
    enum { USUAL_CODE_RANGE = 512 << 20 }; /* V8 logs its default size as 0 */
    if (jts_span_is(jts_field_text(fields), "CodeRange")) {
        log->code_range = jts_field_number(fields);
        const uint64_t size = jts_field_number(fields);
        log->code_range_size = fields->bad ? 0 : size ? size : USUAL_CODE_RANGE;
    }
    return JTS_OK;
}

static jts_status read_nothing(jts_log *log, jts_fields *fields)
{
    (void)log, (void)fields;
    return JTS_OK;
}

static jts_record_reader *find_reader(jts_span name)
{
    /* The most frequent come first. */
    static const struct {
        const char *name;
        jts_record_reader *read;
    } readers[] = {
        {"tick", jts_log_read_tick},
        {"code-creation", jts_log_read_code},
        {"code-source-info", read_positions},
        {"code-move", read_move},
        {"sfi-move", read_function_move},
        {"jitscope-function-move", read_function_move},
        {"code-delete", read_delete},
        {"code-deopt", read_deopt},
        {"script-source", read_script},
        {"active-runtime-timer", read_runtime_timer},
        {"timer-event-start", read_timer_event},
        {"timer-event-end", read_timer_event},
        {"current-time", read_marker},
        {"shared-library", read_library},
        {"shared-library-end", read_nothing},
        {"profiler", read_profiler},
        {"new", read_allocation},
        {"v8-version", read_nothing},
    };
    for (size_t i = 0; i < JTS_COUNT(readers); i++)
        if (jts_span_is(name, readers[i].name))
            return readers[i].read;
    static const char ours[] = "jitscope-";
    return jts_span_starts(name, ours)
               ? jts_log_extra_reader((jts_span){name.at + strlen(ours), name.end})
               : NULL;
}

/* V8 has dozens of events that have no bearing on ticks, and gains more. */
static bool looks_like_event(jts_span name, const jts_fields *fields)
{
    if (fields->used_up || !jts_span_size(name) || (uint8_t)((*name.at | 0x20) - 'a') >= 26)
        return false;
    for (const char *at = name.at; at < name.end; at++)
        if ((uint8_t)((*at | 0x20) - 'a') >= 26 && !jts_hex_digits[(uint8_t)*at] && *at != '-' &&
            *at != '_')
            return false;
    return true;
}

static jts_status read_record(jts_log *log)
{
    if (log->records.too_long) {
        jts_log_count(log, JTS_TROUBLE_TOO_LONG);
        return JTS_OK;
    }
    jts_fields fields = {.rest = log->records.text};
    const jts_span name = jts_field_text(&fields);
    jts_record_reader *read = find_reader(name);
    if (read)
        JTS_TRY(read(log, &fields));
    if (read ? fields.bad : !looks_like_event(name, &fields))
        jts_log_count(log, JTS_TROUBLE_MALFORMED);
    log->has_records |= read && !fields.bad;
    return log->rows.failed ? JTS_FAIL_MEMORY() : JTS_OK;
}

/* Whether a tick lies before the last marker is known only once all are counted. */
static jts_status count_markers(jts_log *log)
{
    jts_records records = {.in = log->records.in};
    JTS_TRY(jts_input_keep(records.in));
    for (;;) {
        JTS_TRY(jts_records_next(&records));
        if (records.ended)
            return jts_input_rewind(records.in);
        jts_fields fields = {.rest = records.text};
        log->marker_count += jts_span_is(jts_field_text(&fields), "current-time");
    }
}

static void note_trouble(const jts_log *log, jts_log_trouble trouble)
{
    static const struct {
        const char *what, *why;
    } phrases[JTS_TROUBLE_COUNT] = {
        [JTS_TROUBLE_MALFORMED] = {"malformed line", "skipped"},
        [JTS_TROUBLE_TOO_LONG] = {"line", "skipped: longer than 64 MiB, or 1 GiB for a script"},
        [JTS_TROUBLE_TOO_DEEP] = {"tick", "skipped: more than 4096 frames"},
        [JTS_TROUBLE_FRAME_TOKEN] = {"unknown frame token", "skipped"},
        [JTS_TROUBLE_OVERFLOW] = {"overflow mark", "skipped: V8 lost samples there"},
        [JTS_TROUBLE_UNKNOWN_CODE] = {"record", "skipped: the code to move or delete is unknown"},
        [JTS_TROUBLE_PC_IN_COPY] =
            {"tick", "in V8's unlogged copy of its builtins, named after the originals"},
        [JTS_TROUBLE_NO_PC] = {"tick", "unaccounted: no address was sampled"},
        [JTS_TROUBLE_PC_AMONG_CODE] = {"tick", "unaccounted: among generated code, where the log "
                                               "lists none at that moment"},
        [JTS_TROUBLE_PC_IN_CODE_RANGE] =
            {"tick", "unaccounted: in V8's code range, where the log lists no code; if V8 copied "
                     "its builtins there, record with --no-short-builtin-calls"},
        [JTS_TROUBLE_PC_ELSEWHERE] = {"tick", "unaccounted: outside every logged library and all "
                                              "logged code, as in a library loaded later"},
    };
    const jts_log_tally *tally = &log->troubles[trouble];
    char lines[128] = {0};
    jts_writer out = jts_writer_over(lines, sizeof lines - 1);
    for (size_t i = 0; i < tally->line_count; i++)
        jts_put_format(&out, "%s%" PRIu64, i ? ", " : "", tally->lines[i]);
    jts_report_note(log->options, "%" PRIu64 " %s%s %s (%sline%s %s)", tally->count,
                    phrases[trouble].what, jts_plural(tally->count), phrases[trouble].why,
                    tally->count > JTS_COUNT(tally->lines) ? "first at " : "",
                    jts_plural(tally->line_count), lines);
}

static void note_damage(const jts_log *log)
{
    const jts_report_options *options = log->options;
    for (jts_log_trouble trouble = 0; trouble < JTS_TROUBLE_COUNT; trouble++)
        if (log->troubles[trouble].count)
            note_trouble(log, trouble);
    if (log->records.in->cut_short)
        jts_report_note(options, "the gzip stream is cut short; what came before that is used");
    if (log->records.cut_short)
        jts_report_note(options, "the last line is cut short, and was skipped (line %" PRIu64 ")",
                        log->records.line);
    if (log->is_ours && !log->has_end)
        jts_report_note(options, "the log is cut short, so later ticks are missing: the process is "
                                 "still running, was killed, or could not write");
    if (log->extras.totals.lost_ticks || log->extras.totals.lost_code_events)
        jts_report_note(options,
                        "lost while sampling: %" PRIu64 " of the ticks, %" PRIu64
                        " of the code events",
                        log->extras.totals.lost_ticks, log->extras.totals.lost_code_events);
    if (options->markers && log->marker_count < 2)
        jts_report_note(options,
                        "a timed range needs two current-time records, and the log has "
                        "%" PRIu64,
                        log->marker_count);
}

jts_status jts_log_run(jts_log *log, const jts_log_listener *listener, void *user)
{
    log->listener = listener;
    log->user = user;
    log->records.wants_scripts = listener->script;
    if (log->options->markers)
        JTS_TRY(count_markers(log));
    for (size_t count = 0; log->has_records || count < LINES_TO_RECOGNISE; count++) {
        JTS_TRY(jts_records_next(&log->records));
        if (log->records.ended)
            break;
        JTS_TRY(read_record(log));
    }
    if (!log->has_records)
        return JTS_FAIL(JTS_ERR_FORMAT,
                        "%s is not a tick log or a call trace: it does not start with whole "
                        "records such as v8-version, code-creation or tick, each ended by LF",
                        log->records.in->name);
    note_damage(log);
    return JTS_OK;
}
