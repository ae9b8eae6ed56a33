#include "report/scripts.h"

#include "base/error.h"
#include "profile/profile.h"

#include <stdlib.h>

void jts_scripts_free(jts_scripts *scripts)
{
    for (size_t i = 0; i < scripts->list.count; i++)
        free(scripts->list.items[i].line_starts.items);
    free(scripts->list.items);
    free(scripts->lines.items);
    free(scripts->call_offsets.items);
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

/* "O<offset>[I<inlining>]", as an offset in the outermost function. */
static uint32_t take_outer_offset(const jts_scripts *scripts, jts_span *text)
{
    const uint32_t offset = take_tagged(text, 'O');
    const uint32_t inlining = take_tagged(text, 'I');
    return inlining < scripts->call_offsets.count ? scripts->call_offsets.items[inlining] : offset;
}

jts_status jts_scripts_set_lines(jts_scripts *scripts, const jts_log_positions *record)
{
    const uint64_t place = jts_map_get(&scripts->by_id, record->script);
    if (!place)
        return JTS_OK;
    scripts->call_offsets.count = scripts->lines.count = 0;
    for (jts_span text = record->inlinings; jts_span_starts(text, "F");) {
        take_tagged(&text, 'F');
        const uint32_t offset = take_outer_offset(scripts, &text);
        if (!JTS_ARRAY_PUSH(&scripts->call_offsets, offset))
            return JTS_FAIL_MEMORY();
    }
    for (jts_span text = record->positions; jts_span_starts(text, "C");) {
        jts_line line = {.offset = take_tagged(&text, 'C')};
        line.line = line_at(&scripts->list.items[place - 1], take_outer_offset(scripts, &text));
        const size_t count = scripts->lines.count;
        if ((!count || scripts->lines.items[count - 1].line != line.line) &&
            !JTS_ARRAY_PUSH(&scripts->lines, line))
            return JTS_FAIL_MEMORY();
    }
    const jts_code code = {.lines = scripts->lines.items, .line_count = scripts->lines.count};
    return jts_code_entry_set_positions(record->entry, &code) ? JTS_OK : JTS_FAIL_MEMORY();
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
