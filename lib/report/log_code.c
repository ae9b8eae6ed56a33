/* The `code-creation` record. */
#include "base/error.h"
#include "report/log.h"

static const char anonymous[] = "<anonymous>";

typedef struct code_record {
    jts_span type;
    uint64_t time_us;
    jts_addr start;
    uint64_t size;
    jts_span name;
    bool is_function;
    jts_addr function;
    jts_tier tier;
} code_record;

static jts_tier tier_of(jts_span marker)
{
    for (jts_tier tier = JTS_TIER_INTERPRETED; tier <= JTS_TIER_OPTIMIZED; tier++)
        if (memchr(marker.at, *jts_tier_markers[tier], jts_span_size(marker)))
            return tier;
    return JTS_TIER_NONE;
}

static code_record parse_code(jts_fields *fields)
{
    code_record record = {.type = jts_field_text(fields)};
    jts_field_signed(fields);
    if (!jts_span_starts(fields->rest, "0x")) /* V8 added the time in 2017 */
        record.time_us = jts_field_number(fields);
    record.start = jts_field_number(fields);
    record.size = jts_field_number(fields);
    record.name = jts_field_rest(fields);
    fields->bad |= record.start + record.size < record.start;

    jts_span marker;
    const bool has_tail = jts_record_take_function(&record.name, &record.function, &marker);
    record.is_function = has_tail && !jts_span_is(record.type, "RegExp");
    record.tier = record.is_function ? tier_of(marker) : JTS_TIER_NONE;
    return record;
}

/* Takes ":123" off the end. */
static bool take_last_number(jts_span *text, uint32_t *number)
{
    const char *colon = memrchr(text->at, ':', jts_span_size(*text));
    uint64_t value;
    if (!colon || jts_scan_decimal(colon + 1, &value) != text->end)
        return false;
    *number = (uint32_t)value;
    text->end = colon;
    return true;
}

static bool starts_a_path(jts_span text)
{
    return jts_span_starts(text, "/") || jts_span_starts(text, "file:") ||
           (jts_span_size(text) > 3 && !memcmp(text.at + 1, ":\\\\", 3));
}

/* The space between a function's name and its script's, or NULL. Both may hold spaces, so it is the
 * last one that a path follows, or else the last. */
static const char *find_script(jts_span text)
{
    const char *last = memrchr(text.at, ' ', jts_span_size(text));
    for (const char *space = last; space; space = memrchr(text.at, ' ', (size_t)(space - text.at)))
        if (starts_a_path((jts_span){space + 1, text.end}))
            return space;
    return last;
}

/* V8 writes the function's own name raw, and its script's escaped. */
static uint32_t decode_name(jts_log *log, const code_record *record)
{
    jts_writer *out = &log->rows.scratch;
    jts_span rest = record->name;
    if (jts_span_size(rest) && *rest.at == '"' && !log->is_ours && !record->time_us &&
        rest.end[-1] == '"')
        return jts_rows_string(&log->rows, rest, JTS_SPELLING_QUOTED);
    if (record->is_function && !log->is_ours && memchr(rest.at, '\\', jts_span_size(rest))) {
        const char *space = find_script(rest);
        const jts_span own = {rest.at, space ? space : rest.end};
        jts_put_decoded(out, own, JTS_SPELLING_RAW);
        rest.at = own.end;
    }
    return jts_rows_string(&log->rows, rest, log->spelling);
}

static uint32_t name_if_anonymous(jts_rows *rows, uint32_t name)
{
    const char *text = jts_rows_text(rows, name);
    if (*text && *text != ' ')
        return name;
    jts_put_text(&rows->scratch, anonymous);
    jts_put_text(&rows->scratch, text);
    return jts_rows_take_string(rows);
}

/* Callbacks inside a library are native code, and so are the builtins in V8's binary. */
static jts_status choose_section(jts_log *log, const code_record *record, jts_row *row)
{
    row->section = JTS_SECTION_GENERATED;
    const bool is_builtin = !log->is_ours && (jts_span_is(record->type, "Builtin") ||
                                              jts_span_is(record->type, "BytecodeHandler"));
    if (record->is_function || !(is_builtin || jts_span_is(record->type, "Callback")))
        return JTS_OK;
    const jts_mapping *mapping = jts_libraries_mapping(&log->libraries, record->start);
    if (!mapping)
        return JTS_OK;
    row->section = JTS_SECTION_NATIVE;
    row->library = mapping->binary->path;
    if (is_builtin)
        jts_log_note_builtin(log, record->start, record->size);
    if (is_builtin && log->options->symbols) {
        jts_native native;
        JTS_TRY(jts_libraries_find(&log->libraries, record->start, &native));
        log->symbols_list_builtins |= native.symbol && native.start == record->start &&
                                      native.symbol->end - native.start < 2 * record->size;
    }
    return JTS_OK;
}

uint32_t jts_log_split_name(jts_rows *rows, const char *full_name, jts_code *code)
{
    jts_span name = jts_span_of(full_name);
    jts_span place = name;
    uint32_t last = 0;
    uint32_t column = 0;
    if (take_last_number(&place, &last) && find_script(place)) {
        if (take_last_number(&place, &code->line))
            column = last;
        else
            code->line = last;
        const char *space = find_script(place);
        name.end = space ? space : place.end;
        place.at = space ? space + 1 : place.end;
        code->file = jts_rows_text(rows, jts_rows_string(rows, place, JTS_SPELLING_RAW));
    }
    code->name = jts_span_is(name, anonymous)
                     ? "(anonymous)"
                     : jts_rows_text(rows, jts_rows_string(rows, name, JTS_SPELLING_RAW));
    return column;
}

/* Returns the column. */
static uint32_t describe(jts_log *log, const code_record *record, uint32_t row, jts_code *code)
{
    jts_rows *rows = &log->rows;
    const jts_log_extras *extras = &log->extras;
    if (extras->code.name) {
        *code = extras->code;
        code->lines = extras->lines.items;
        code->line_count = extras->lines.count;
        code->inlined = extras->inlined.items;
        code->inlined_count = extras->inlined.count;
        return 0;
    }
    if (record->is_function)
        return jts_log_split_name(rows, jts_rows_text(rows, rows->list.items[row].name), code);
    code->kind = jts_span_is(record->type, "Callback") ? JTS_CODE_CALLBACK : JTS_CODE_STUB;
    code->name = jts_rows_display(rows, row);
    return 0;
}

static jts_code_entry *add_entry(jts_log *log, const code_record *record, uint32_t row)
{
    jts_code code = {.tier = record->tier, .function = record->is_function ? record->function : 0};
    const uint32_t column = log->listener->wants_symbols ? describe(log, record, row, &code) : 0;
    code.address = record->start;
    code.size = (size_t)JTS_MIN(record->size, SIZE_MAX);
    jts_code_entry *entry = jts_code_map_add(&log->code, &code);
    if (!entry || !jts_map_put(&log->code_chunks, jts_log_chunk_of(record->start), 1))
        return NULL;
    entry->named.symbol.column = column;
    if (!log->is_ours) /* V8 reuses the addresses that identify functions */
        entry->named.symbol.function = 0;
    return entry;
}

/* V8 logs a function's code again when only its tier has changed. */
static jts_code_entry *find_same_code(jts_log *log, const code_record *record, uint32_t name)
{
    jts_code_entry *entry = jts_code_map_search(&log->code, record->start);
    const bool is_same = entry && record->is_function && !log->is_ours && entry->function &&
                         entry->start == record->start && entry->size == record->size &&
                         entry->function == jts_code_map_function(&log->code, record->function) &&
                         entry->function->user == name;
    return is_same ? entry : NULL;
}

static jts_status add_code(jts_log *log, const code_record *record)
{
    jts_rows *rows = &log->rows;
    const uint32_t type = jts_rows_string(rows, record->type, JTS_SPELLING_RAW);
    const uint32_t name = decode_name(log, record);
    jts_row row = {.type = log->is_ours && record->is_function ? 0 : type,
                   .name = record->is_function ? name_if_anonymous(rows, name) : name,
                   .tier = record->tier};
    JTS_TRY(choose_section(log, record, &row));

    jts_code_entry *same = find_same_code(log, record, row.name);
    if (same) {
        row.type = rows->list.items[jts_log_row_of(same)].type;
        if (same->named.symbol.tier != record->tier)
            same->named.profile = 0;
        same->named.symbol.tier = record->tier;
    }
    const uint32_t index = jts_rows_add(rows, row);
    jts_code_entry *entry = same ? same : add_entry(log, record, index);
    if (!entry)
        return JTS_FAIL_MEMORY();
    entry->user = (record->is_function ? (uint64_t)log->naming << 32 : 0) | index;
    if (entry->function && !log->is_ours) {
        log->naming += entry->function->user && entry->function->user != row.name;
        entry->function->user = row.name;
    }

    const jts_log_code code = {jts_rows_text(rows, type),
                               jts_rows_text(rows, name),
                               record->time_us,
                               record->is_function,
                               !same,
                               entry};
    return log->listener->code ? log->listener->code(log, &code) : JTS_OK;
}

jts_status jts_log_read_code(jts_log *log, jts_fields *fields)
{
    const code_record record = parse_code(fields);
    const jts_status status = fields->bad || !record.size ? JTS_OK : add_code(log, &record);
    log->extras.code.name = NULL;
    log->extras.lines.count = log->extras.inlined.count = 0;
    return status;
}
