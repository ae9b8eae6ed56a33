#include "report/scripts.h"

#include "base/error.h"
#include "profile/profile.h"

#include <stdlib.h>

/* Deeper than V8 inlines. What lies further in stays at the line of its call. */
enum { MOST_INLININGS = 64 };

/* A line of one of the inlinings. */
typedef struct source_place {
    uint32_t inlining;
    uint32_t line;
} source_place;

/* One inlined call. The first stands for the function that holds them all. */
typedef struct jts_inlining {
    jts_inlined function; /* with no name if the log gives none */
    uint32_t column;
    const jts_script *script; /* or NULL */
    source_place call;
    uint32_t depth;
    size_t last_range; /* 1 + its index, or 0 */
} jts_inlining;

void jts_scripts_free(jts_scripts *scripts)
{
    for (size_t i = 0; i < scripts->list.count; i++)
        free(scripts->list.items[i].line_starts.items);
    free(scripts->list.items);
    free(scripts->lines.items);
    free(scripts->functions.items);
    free(scripts->inlinings.items);
    free(scripts->ranges.items);
    free(scripts->columns.items);
    jts_map_free(&scripts->by_function);
    jts_map_free(&scripts->by_id);
}

/* Each escape is one code unit, and so is each other byte. */
static bool find_line_starts(jts_script *script, jts_span text)
{
    uint32_t units = 0;
    for (const char *escape;
         text.at < text.end && (escape = memchr(text.at, '\\', jts_span_size(text)));) {
        units += (uint32_t)(escape - text.at) + 1;
        text.at = escape + (escape[1] == 'x' ? 4 : escape[1] == 'u' ? 6 : 2);
        if (escape[1] == 'n' && !JTS_ARRAY_PUSH(&script->line_starts, units))
            return false;
    }
    return true;
}

jts_status jts_scripts_add(jts_scripts *scripts, jts_log *log, uint64_t id, const char *url,
                           jts_span escaped_text)
{
    jts_script script = {.url = url};
    if (!log->options->without_sources)
        script.text =
            jts_rows_text(&log->rows, jts_rows_string(&log->rows, escaped_text, log->spelling));
    if (!find_line_starts(&script, escaped_text) || !JTS_ARRAY_PUSH(&scripts->list, script)) {
        free(script.line_starts.items);
        return JTS_FAIL_MEMORY();
    }
    return jts_map_put(&scripts->by_id, id, scripts->list.count) ? JTS_OK : JTS_FAIL_MEMORY();
}

static uint32_t line_at(const jts_script *script, uint64_t offset)
{
    size_t low = 0;
    size_t high = script->line_starts.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (script->line_starts.items[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low + 1;
}

/* Takes a letter and its number off the front. UINT32_MAX if either is not there. */
static uint32_t take_tagged(jts_span *text, char letter)
{
    if (text->at == text->end || *text->at != letter)
        return UINT32_MAX;
    text->at += 1 + (text->at[1] == '-');
    uint64_t value;
    const char *end = jts_scan_decimal(text->at, &value);
    if (!end)
        return UINT32_MAX;
    text->at = end;
    return (uint32_t)value;
}

/* "O<offset>[I<inlining>]" */
static source_place take_place(const jts_scripts *scripts, jts_span *text)
{
    const uint32_t offset = take_tagged(text, 'O');
    const uint32_t tagged = take_tagged(text, 'I') + 1;
    const uint32_t index = tagged < scripts->inlinings.count ? tagged : 0;
    const jts_inlining *inlining = &scripts->inlinings.items[index];
    if (index && !inlining->function.name)
        return inlining->call;
    return (source_place){index, inlining->script ? line_at(inlining->script, offset)
                                                  : inlining->function.line};
}

/* "S<address>" for each function that is inlined. */
static bool read_functions(jts_scripts *scripts, const jts_log *log, jts_span text)
{
    scripts->functions.count = 0;
    jts_addr address;
    while (jts_span_starts(text, "S") && (text.at = jts_scan_number(text.at + 1, &address)))
        if (!JTS_ARRAY_PUSH(&scripts->functions, jts_code_map_function(&log->code, address)))
            return false;
    return true;
}

static void name_inlining(const jts_scripts *scripts, jts_rows *rows,
                          const jts_mapped_function *function, jts_inlining *inlining)
{
    jts_code code = {0};
    inlining->column =
        jts_log_split_name(rows, jts_rows_text(rows, (uint32_t)function->user), &code);
    inlining->function = (jts_inlined){
        .name = code.name, .file = code.file, .line = code.line, .call_line = inlining->call.line};
    const uint64_t script = jts_map_get(&scripts->by_function, function->id);
    inlining->script = script ? &scripts->list.items[script - 1] : NULL;
}

/* "F[<function>]" and the place of the call, for each. With no number, the function inlines itself.
 */
static bool read_inlinings(jts_scripts *scripts, jts_log *log, const jts_log_positions *record)
{
    for (jts_span text = record->inlinings; jts_span_starts(text, "F");) {
        const uint32_t index = take_tagged(&text, 'F');
        const jts_mapped_function *function = index == UINT32_MAX ? record->entry->function
                                              : index < scripts->functions.count
                                                  ? scripts->functions.items[index]
                                                  : NULL;
        jts_inlining inlining = {.call = take_place(scripts, &text)};
        inlining.depth = scripts->inlinings.items[inlining.call.inlining].depth + 1;
        if (function && function->user && inlining.depth <= MOST_INLININGS)
            name_inlining(scripts, &log->rows, function, &inlining);
        if (!JTS_ARRAY_PUSH(&scripts->inlinings, inlining))
            return false;
    }
    return true;
}

/* Gives the bytes to an inlining and to those around it, the outermost first. */
static bool cover(jts_scripts *scripts, uint32_t index, uint32_t from, uint32_t to)
{
    if (!index)
        return true;
    jts_inlining *inlining = &scripts->inlinings.items[index];
    if (!cover(scripts, inlining->call.inlining, from, to))
        return false;
    if (inlining->last_range) {
        jts_inlined *last = &scripts->ranges.items[inlining->last_range - 1];
        if (last->offset + last->size == from) {
            last->size = to - last->offset;
            return true;
        }
    }
    inlining->function.offset = from;
    inlining->function.size = to - from;
    inlining->last_range = scripts->ranges.count + 1;
    return JTS_ARRAY_PUSH(&scripts->ranges, inlining->function) &&
           JTS_ARRAY_PUSH(&scripts->columns, inlining->column);
}

/* "C<offset in the code>" and a place, for each. */
static bool read_places(jts_scripts *scripts, const jts_log_positions *record)
{
    scripts->lines.count = scripts->ranges.count = scripts->columns.count = 0;
    const uint32_t size = (uint32_t)JTS_MIN(record->entry->size, UINT32_MAX);
    jts_span text = record->positions;
    for (uint32_t from = take_tagged(&text, 'C'), to; from < size; from = to) {
        const source_place place = take_place(scripts, &text);
        to = take_tagged(&text, 'C');
        to = JTS_MIN(JTS_MAX(to, from), size);
        if (to == from)
            continue;
        const size_t count = scripts->lines.count;
        if ((!count || scripts->lines.items[count - 1].line != place.line) &&
            !JTS_ARRAY_PUSH(&scripts->lines, (jts_line){from, place.line}))
            return false;
        if (!cover(scripts, place.inlining, from, to))
            return false;
    }
    return true;
}

static bool set_positions(jts_scripts *scripts, jts_log *log, const jts_log_positions *record)
{
    jts_code_entry *entry = record->entry;
    const uint64_t script = jts_map_get(&scripts->by_id, record->script);
    if (!script)
        return true;
    scripts->inlinings.count = 0;
    const jts_inlining holder = {.script = &scripts->list.items[script - 1]};
    if ((entry->function && !jts_map_put(&scripts->by_function, entry->function->id, script)) ||
        !JTS_ARRAY_PUSH(&scripts->inlinings, holder) ||
        !read_functions(scripts, log, record->functions) || !read_inlinings(scripts, log, record) ||
        !read_places(scripts, record))
        return false;
    const jts_code code = {.lines = scripts->lines.items,
                           .line_count = scripts->lines.count,
                           .inlined = scripts->ranges.items,
                           .inlined_count = scripts->ranges.count};
    if (!jts_code_entry_set_positions(entry, &code))
        return false;
    /* The ranges were given in the entry's own order. The column joins them to their function. */
    for (size_t i = 0; i < entry->inlined_count; i++)
        entry->inlined[i].named.symbol.column = scripts->columns.items[i];
    return true;
}

jts_status jts_scripts_set_positions(jts_scripts *scripts, jts_log *log,
                                     const jts_log_positions *record)
{
    return set_positions(scripts, log, record) ? JTS_OK : JTS_FAIL_MEMORY();
}

jts_status jts_scripts_attach(const jts_scripts *scripts, jts_profile *profile)
{
    jts_map wanted = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < profile->symbols.count; i++) {
        const char *file = profile->symbols.items[i].file;
        fits = !*file || jts_map_put(&wanted, jts_hash_bytes(file, strlen(file)), 1);
    }
    for (size_t i = scripts->list.count; i--;) {
        const jts_script *script = &scripts->list.items[i];
        if (script->text &&
            jts_map_remove(&wanted, jts_hash_bytes(script->url, strlen(script->url))))
            jts_profile_add_source(profile, script->url, script->text, strlen(script->text));
    }
    jts_map_free(&wanted);
    return fits ? JTS_OK : JTS_FAIL_MEMORY();
}
