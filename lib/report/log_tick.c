/* The `tick` record: its fields, the filters, and the name of each frame. */
#include "base/error.h"
#include "report/log.h"

/* A builtin's symbol may take in the padding after it. */
enum { BUILTIN_PADDING = 64 };

/* Renames a function's code, or numbers other code that shares its name, in order of first use. */
static void settle_row(jts_log *log, jts_code_entry *entry)
{
    jts_rows *rows = &log->rows;
    jts_row row = rows->list.items[jts_log_row_of(entry)];
    if (entry->function && entry->function->user) {
        row.name = (uint32_t)entry->function->user;
    } else if (!(entry->user >> 32)) {
        const uint64_t uses = jts_map_get(&log->name_uses, row.name);
        rows->failed |= !jts_map_put(&log->name_uses, row.name, uses + 1);
        if (uses) {
            jts_put_text(&rows->scratch, jts_rows_text(rows, row.name));
            jts_put_format(&rows->scratch, " {%llu}", (unsigned long long)uses);
            row.name = jts_rows_take_string(rows);
        }
    }
    const bool is_same = row.name == rows->list.items[jts_log_row_of(entry)].name;
    entry->user =
        (uint64_t)log->naming << 32 | (is_same ? jts_log_row_of(entry) : jts_rows_add(rows, row));
}

static uint32_t native_row(jts_rows *rows, const jts_native *native)
{
    uint32_t *tag = native->symbol ? &native->symbol->tag : &native->binary->tag;
    if (!*tag) {
        if (native->symbol)
            jts_put_symbol_name(&rows->scratch, native->symbol);
        else
            jts_put_text(&rows->scratch, native->binary->path);
        const jts_row row = {.name = jts_rows_take_string(rows),
                             .section = native->symbol ? JTS_SECTION_NATIVE : JTS_SECTION_LIBRARY,
                             .library = native->binary->path};
        *tag = jts_rows_add(rows, row);
    }
    return *tag;
}

/* Whether a builtin or callback that the log lists inside a library names it better than the
 * library's symbols do. A callback is logged as one byte, whatever its size. */
static bool is_more_specific(const jts_log *log, const jts_code_entry *entry,
                             const jts_native *native)
{
    if (log->is_ours)
        return true;
    if (!native->symbol)
        return !log->symbols_list_builtins;
    const uint64_t symbol_size = native->symbol->end - native->symbol->start;
    return entry->size == 1 ? native->start != entry->start
                            : symbol_size > entry->size + BUILTIN_PADDING;
}

static jts_status resolve_slowly(jts_log *log, jts_log_frame *frame)
{
    if (!frame->code && frame->address - log->code_range < log->code_range_size)
        JTS_TRY(jts_log_find_original(log, frame));
    jts_code_entry *entry = frame->code;
    if (entry && log->rows.list.items[jts_log_row_of(entry)].section != JTS_SECTION_NATIVE) {
        settle_row(log, entry);
        frame->row = jts_log_row_of(entry);
        return JTS_OK;
    }
    jts_native native;
    JTS_TRY(jts_libraries_find(&log->libraries, frame->address, &native));
    if (entry && is_more_specific(log, entry, &native)) {
        frame->row = jts_log_row_of(entry);
    } else {
        frame->code = NULL;
        frame->row = native.binary ? native_row(&log->rows, &native) : JTS_ROW_UNKNOWN;
    }
    return JTS_OK;
}

static inline jts_status resolve(jts_log *log, jts_log_frame *frame)
{
    frame->code = jts_code_map_find(&log->code, frame->address);
    if (JTS_UNLIKELY(!frame->code || frame->code->user >> 32 != log->naming))
        return resolve_slowly(log, frame);
    frame->row = jts_log_row_of(frame->code);
    return JTS_OK;
}

/* A token that is no plain address: "+N" or "-N" from a running address, or something to skip. */
static bool parse_odd_frame(jts_log *log, jts_span token, jts_addr *running)
{
    if (jts_span_starts(token, "+") || jts_span_starts(token, "-")) {
        const jts_span digits = {token.at + 1, token.end};
        const bool is_bare_hex = log->is_2014 && !jts_span_starts(digits, "0x");
        uint64_t step;
        if ((is_bare_hex ? jts_scan_hex : jts_scan_number)(digits.at, &step) == digits.end) {
            *running += *token.at == '+' ? step : -step;
            return true;
        }
    }
    jts_log_count(log,
                  jts_span_is(token, "overflow") ? JTS_TROUBLE_OVERFLOW : JTS_TROUBLE_FRAME_TOKEN);
    return false;
}

/* Appends the listed frames. False if there are too many. */
static bool parse_frames(jts_log *log, const jts_fields *fields, size_t *depth)
{
    jts_log_frame *frame = log->frames + *depth;
    jts_addr running = log->frames[0].address;
    const char *end = fields->rest.end;
    for (const char *at = fields->rest.at; at < end; at++) {
        if (frame == log->frames + JTS_LOG_MAX_FRAMES)
            return false;
        const char *stop = jts_scan_number(at, &frame->address);
        if (JTS_LIKELY(stop && (*stop == ',' || stop == end))) {
            frame++;
        } else {
            stop = memchr(at, ',', (size_t)(end - at));
            stop = stop ? stop : end;
            if (parse_odd_frame(log, (jts_span){at, stop}, &running))
                frame++->address = running;
        }
        at = stop;
    }
    *depth = (size_t)(frame - log->frames);
    return true;
}

static bool is_between_markers(const jts_log *log)
{
    const uint64_t passed = log->markers_passed;
    return !log->options->markers ||
           (passed && passed < log->marker_count &&
            (log->options->markers == JTS_MARKERS_FIRST_TO_LAST || passed % 2));
}

static bool passes_filters(const jts_log *log, uint32_t state)
{
    const jts_report_options *options = log->options;
    if (options->states == JTS_STATES_NOT_IDLE)
        return state != JTS_LOG_IDLE;
    if (options->states != JTS_STATES_ALL)
        return state == options->states - JTS_STATES_GENERATED;
    return !options->runtime_timer || log->in_wanted_timer;
}

static uint32_t modern_state(const jts_log *log, uint64_t state)
{
    static const jts_log_state of_2014[] = {JTS_LOG_GENERATED, JTS_LOG_GC,       JTS_LOG_COMPILER,
                                            JTS_LOG_OTHER,     JTS_LOG_EXTERNAL, JTS_LOG_IDLE};
    return log->is_2014 && state < JTS_COUNT(of_2014) ? of_2014[state] : (uint32_t)state;
}

/* The pc or the callback, and the frames that the tick does not list. Returns how many. */
static size_t start_stack(jts_log *log, jts_addr pc, bool external, jts_addr word)
{
    size_t depth = 0;
    log->frames[depth++].address = external ? word : pc;
    if (external)
        return depth;
    for (size_t i = 0; i < log->extras.inner.count; i++)
        log->frames[depth++].address = log->extras.inner.items[i];

    /* The word on top of the stack is a return address if a stub has yet to make its frame. */
    jts_code_entry *entry = word ? jts_code_map_find(&log->code, word) : NULL;
    if (entry && entry->function)
        log->frames[depth++].address = word;
    else if (entry && log->rows.list.items[jts_log_row_of(entry)].section != JTS_SECTION_NATIVE)
        settle_row(log, entry); /* V8 counts this as a use of the name */
    return depth;
}

static jts_log_trouble why_unaccounted(const jts_log *log, jts_addr pc)
{
    if (!pc)
        return JTS_TROUBLE_NO_PC;
    if (jts_map_get(&log->code_chunks, jts_log_chunk_of(pc)))
        return JTS_TROUBLE_PC_AMONG_CODE;
    return pc - log->code_range < log->code_range_size ? JTS_TROUBLE_PC_IN_CODE_RANGE
                                                       : JTS_TROUBLE_PC_ELSEWHERE;
}

static jts_status read_tick(jts_log *log, jts_fields *fields)
{
    const jts_report_options *options = log->options;
    const jts_addr pc = jts_field_number(fields);
    jts_log_tick tick = {.time_us = (double)jts_field_signed(fields), .frames = log->frames};
    tick.external = jts_field_number(fields);
    const jts_addr word = jts_field_number(fields);
    tick.state = modern_state(log, jts_field_number(fields));
    tick.truncated = log->extras.truncation;
    log->ticks_read += !fields->bad;
    if (fields->bad || !log->listener->tick || !is_between_markers(log))
        return JTS_OK;

    log->distortion_us += options->distortion_ns / 1000;
    tick.time_us -= log->distortion_us;
    if (options->has_range &&
        (tick.time_us < options->from_ms * 1000 || tick.time_us > options->to_ms * 1000))
        return JTS_OK;

    const bool is_kept = passes_filters(log, tick.state);
    tick.depth = is_kept ? start_stack(log, pc, tick.external, word) : 0;
    if (is_kept && !parse_frames(log, fields, &tick.depth)) {
        jts_log_count(log, JTS_TROUBLE_TOO_DEEP);
        return JTS_OK;
    }
    log->ticks.total++;
    log->ticks.gc += tick.state == JTS_LOG_GC;
    log->ticks.excluded += !is_kept;
    if (!is_kept)
        return JTS_OK;

    for (size_t i = 0; i < tick.depth; i++)
        JTS_TRY(resolve(log, &log->frames[i]));
    if (tick.frames[0].row == JTS_ROW_UNKNOWN) {
        log->ticks.unaccounted++;
        jts_log_count(log, why_unaccounted(log, tick.frames[0].address));
    }
    if (tick.truncated)
        log->extras.truncated[log->extras.truncation - 1]++;
    return log->listener->tick(log, &tick);
}

jts_status jts_log_read_tick(jts_log *log, jts_fields *fields)
{
    const jts_status status = read_tick(log, fields);
    log->extras.truncation = 0;
    log->extras.inner.count = 0;
    return status;
}
