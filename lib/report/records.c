#include "report/records.h"

#include "base/error.h"

/* How far a function's name is followed over newlines. */
enum { SPLIT_NAME_MAX_BYTES = 1 << 20, MARKER_MAX_BYTES = 3 };

static const char script_source[] = "script-source,";
static const char code_creation[] = "code-creation,";

const uint8_t jts_hex_digits[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16};

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

const char *jts_scan_decimal(const char *at, uint64_t *value)
{
    const char *start = at;
    uint64_t sum = 0;
    for (; is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *value = sum;
    return (size_t)(at - start) - 1 < 19 ? at : NULL;
}

static jts_span field_up_to(jts_fields *fields, const char *comma)
{
    const jts_span field = {fields->rest.at, comma ? comma : fields->rest.end};
    fields->bad |= fields->used_up;
    fields->used_up = !comma;
    fields->rest.at = comma ? comma + 1 : fields->rest.end;
    return field;
}

jts_span jts_field_text(jts_fields *fields)
{
    return field_up_to(fields, memchr(fields->rest.at, ',', jts_span_size(fields->rest)));
}

jts_span jts_field_quoted(jts_fields *fields)
{
    if (!jts_span_starts(fields->rest, "\""))
        return jts_field_text(fields);
    bool inside = false;
    for (const char *at = fields->rest.at; at < fields->rest.end; at++) {
        inside ^= *at == '"';
        if (*at == ',' && !inside)
            return field_up_to(fields, at);
    }
    return jts_field_rest(fields);
}

jts_span jts_field_rest(jts_fields *fields)
{
    return field_up_to(fields, NULL);
}

uint64_t jts_field_number(jts_fields *fields)
{
    uint64_t value;
    const char *end = jts_scan_number(fields->rest.at, &value);
    fields->bad |= !end || (end != fields->rest.end && *end != ',');
    if (fields->bad)
        return 0;
    field_up_to(fields, end == fields->rest.end ? NULL : end);
    return value;
}

int64_t jts_field_signed(jts_fields *fields)
{
    const bool negative = jts_span_starts(fields->rest, "-");
    fields->rest.at += negative;
    const uint64_t size = jts_field_number(fields);
    return (int64_t)(negative ? -size : size);
}

bool jts_record_take_function(jts_span *text, jts_addr *address, jts_span *marker)
{
    const char *last = memrchr(text->at, ',', jts_span_size(*text));
    const char *first = last ? memrchr(text->at, ',', (size_t)(last - text->at)) : NULL;
    if (!first || text->end - (last + 1) > MARKER_MAX_BYTES || is_digit(last[1]) ||
        memcmp(first, ",0x", 3) != 0 || jts_scan_hex(first + 3, address) != last)
        return false;
    *marker = (jts_span){last + 1, text->end};
    text->end = first;
    return true;
}

static bool ends_a_function(jts_span line)
{
    jts_addr address;
    jts_span marker;
    return jts_record_take_function(&line, &address, &marker);
}

/* Sets *end to the offset of the first LF at or after `from`, or to 0 if the file or `limit` comes
 * first. Offsets count from the window's start, plus 1. */
static jts_status find_line_end(jts_input *in, size_t from, size_t limit, size_t *end)
{
    for (;;) {
        const size_t left = jts_input_left(in);
        const char *found = memchr(in->at + from, '\n', left - from);
        *end = found ? (size_t)(found - in->at) + 1 : 0;
        if (found || in->ended || left > limit)
            return JTS_OK;
        from = left;
        JTS_TRY(jts_input_need(in, left + 1));
    }
}

static jts_span line_between(const jts_input *in, size_t from, size_t end)
{
    jts_span line = {in->at + from, in->at + end - 1};
    const bool may_end_in_space =
        jts_span_starts(line, "code-creation,RegExp,") || jts_span_starts(line, script_source);
    while (line.end > line.at &&
           (line.end[-1] == '\r' ||
            (!may_end_in_space && (line.end[-1] == ' ' || line.end[-1] == '\t'))))
        line.end--;
    return line;
}

static jts_status pass_over_line(jts_records *records)
{
    jts_input *in = records->in;
    char *found;
    while (!(found = memchr(in->at, '\n', jts_input_left(in))) && !in->ended) {
        in->at = in->end;
        JTS_TRY(jts_input_need(in, 1));
    }
    in->at = found ? found + 1 : in->end;
    records->ended = records->cut_short = !found;
    return JTS_OK;
}

static bool may_hold_function(jts_span line)
{
    if (!jts_span_starts(line, code_creation))
        return false;
    line.at += strlen(code_creation);
    return jts_span_starts(line, "JS,") || jts_span_starts(line, "LazyCompile,") ||
           jts_span_starts(line, "Function,");
}

/* V8 writes a function's name raw, so a newline in it splits the record. The rest is on the first
 * later line that ends as a function's record does, unless another record comes first. */
static jts_status join_split_name(jts_records *records)
{
    jts_input *in = records->in;
    size_t from = records->taken;
    for (uint64_t joined = 1; from < SPLIT_NAME_MAX_BYTES; joined++) {
        size_t end;
        JTS_TRY(find_line_end(in, from, SPLIT_NAME_MAX_BYTES, &end));
        if (!end)
            break;
        const jts_span line = line_between(in, from, end);
        if (jts_span_starts(line, code_creation) || jts_span_starts(line, "tick,0x"))
            break;
        if (ends_a_function(line)) {
            records->taken = end;
            records->joined = joined;
            break;
        }
        from = end;
    }
    records->text = line_between(in, 0, records->taken);
    return JTS_OK;
}

static jts_status take_last_line(jts_records *records)
{
    const jts_span rest = {records->in->at, records->in->end};
    if (jts_span_is(rest, "profiler,end")) {
        records->text = rest;
        records->taken = jts_span_size(rest);
    } else {
        records->ended = true;
        records->cut_short = rest.at + strspn(rest.at, " \t\r") != rest.end;
    }
    return JTS_OK;
}

static jts_status take_line(jts_records *records)
{
    jts_input *in = records->in;
    in->at += records->taken;
    records->line += records->joined + 1;
    records->taken = 0;
    records->joined = 0;
    records->too_long = false;
    JTS_TRY(jts_input_need(in, sizeof script_source));
    if (!memcmp(in->at, "\xef\xbb\xbf", 3))
        in->at += 3;

    const bool is_script = !memcmp(in->at, script_source, strlen(script_source));
    if (is_script && !records->wants_scripts) {
        records->text = jts_span_of(script_source);
        return pass_over_line(records);
    }
    const size_t limit = (size_t)(is_script ? JTS_SCRIPT_MAX_MIB : JTS_RECORD_MAX_MIB) << 20;
    JTS_TRY(find_line_end(in, 0, limit, &records->taken));
    if (!records->taken && in->ended)
        return take_last_line(records);
    if (!records->taken) {
        records->too_long = true;
        records->text = jts_span_of("");
        return pass_over_line(records);
    }
    records->text = line_between(in, 0, records->taken);
    return may_hold_function(records->text) && !ends_a_function(records->text)
               ? join_split_name(records)
               : JTS_OK;
}

jts_status jts_records_next(jts_records *records)
{
    do
        JTS_TRY(take_line(records));
    while (!records->ended && !records->too_long && !jts_span_size(records->text));
    return JTS_OK;
}
