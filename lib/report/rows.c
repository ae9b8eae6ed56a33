#include "report/rows.h"

#include <stdlib.h>

/* A row's key holds two strings' numbers, a tier and a section. */
enum { STRING_BITS = 28 };

const char *const jts_tier_markers[] = {"", "~", "^", "+", "*"};

void jts_rows_init(jts_rows *rows, const jts_report_options *options)
{
    *rows = (jts_rows){.options = options};
    jts_rows_take_string(rows);
    const uint32_t unknown = jts_rows_string(rows, jts_span_of("UNKNOWN"), JTS_SPELLING_RAW);
    if (!rows->failed)
        jts_rows_add(rows, (jts_row){.name = unknown});
}

void jts_rows_free(jts_rows *rows)
{
    for (size_t i = 0; i < rows->strings.count; i++)
        free(rows->strings.items[i]);
    free(rows->strings.items);
    free(rows->list.items);
    jts_map_free(&rows->row_index);
    jts_map_free(&rows->string_index);
    jts_writer_free(&rows->scratch);
}

static uint32_t rows_fail(jts_rows *rows)
{
    rows->failed = true;
    return 0;
}

uint32_t jts_rows_take_string(jts_rows *rows)
{
    jts_put_int(&rows->scratch, 0, 1);
    const char *text = (const char *)rows->scratch.bytes;
    const size_t size = rows->scratch.size;
    rows->scratch.size = 0;
    if (rows->scratch.status != JTS_OK)
        return rows_fail(rows);

    uint64_t key = jts_hash_bytes(text, size);
    for (uint64_t found; (found = jts_map_get(&rows->string_index, key)); key++)
        if (!strcmp(rows->strings.items[found - 1], text))
            return (uint32_t)found - 1;

    const size_t count = rows->strings.count;
    char *copy = count >> STRING_BITS ? NULL : malloc(size);
    if (!copy || !JTS_ARRAY_RESERVE(&rows->strings, count + 1) ||
        !jts_map_put(&rows->string_index, key, count + 1)) {
        free(copy);
        return rows_fail(rows);
    }
    rows->strings.items[rows->strings.count++] = memcpy(copy, text, size);
    return (uint32_t)count;
}

uint32_t jts_rows_string(jts_rows *rows, jts_span text, jts_spelling spelling)
{
    jts_put_decoded(&rows->scratch, text, spelling);
    return jts_rows_take_string(rows);
}

static bool mentions_ic(const char *text)
{
    return strstr(text, "CallIC") || strstr(text, "LoadIC") || strstr(text, "StoreIC") ||
           strstr(text, "Handler: ");
}

static bool is_ic(const char *type, const char *name)
{
    const size_t size = strlen(type);
    const size_t suffix = strlen("Handler");
    return mentions_ic(type) || mentions_ic(name) || !strcmp(type, "LoadGlobalIC") ||
           (size >= suffix && !strcmp(type + size - suffix, "Handler"));
}

static bool is_hidden(const jts_rows *rows, const jts_row *row)
{
    const jts_report_options *options = rows->options;
    const char *type = jts_rows_text(rows, row->type);
    if (options->hide_ics &&
        is_ic(row->section == JTS_SECTION_GENERATED ? type : "", jts_rows_text(rows, row->name)))
        return true;
    /* V8's flags never reach the builtins inside its binary, which it names by their symbols. */
    return row->section == JTS_SECTION_GENERATED &&
           ((!options->show_bytecode_handlers && !strcmp(type, "BytecodeHandler")) ||
            (options->hide_builtins && !strcmp(type, "Builtin")) ||
            (options->hide_stubs && !strcmp(type, "Stub")));
}

uint32_t jts_rows_add(jts_rows *rows, jts_row row)
{
    const uint64_t key =
        ((uint64_t)row.name << STRING_BITS | row.type) << 8 | row.tier << 4 | row.section;
    const uint64_t found = jts_map_get(&rows->row_index, key);
    if (found)
        return (uint32_t)found - 1;
    row.hidden = is_hidden(rows, &row);
    if (!JTS_ARRAY_PUSH(&rows->list, row) || !jts_map_put(&rows->row_index, key, rows->list.count))
        return rows_fail(rows);
    return (uint32_t)rows->list.count - 1;
}

const char *jts_rows_display(jts_rows *rows, uint32_t index)
{
    const jts_row *row = &rows->list.items[index];
    if (row->type) {
        jts_put_text(&rows->scratch, jts_rows_text(rows, row->type));
        jts_put_text(&rows->scratch, ": ");
    }
    jts_put_text(&rows->scratch, jts_tier_markers[row->tier]);
    jts_put_text(&rows->scratch, jts_rows_text(rows, row->name));
    return jts_rows_text(rows, jts_rows_take_string(rows));
}
