/* The names that ticks are charged to. Code that displays alike shares a row. When memory runs out
 * the table sets `failed` and gives number 0, so a caller checks once. */
#ifndef JTS_REPORT_ROWS_H
#define JTS_REPORT_ROWS_H

#include "base/array.h"
#include "base/map.h"
#include "report/text.h"

typedef enum jts_section {
    JTS_SECTION_NONE,
    JTS_SECTION_LIBRARY,
    JTS_SECTION_GENERATED,
    JTS_SECTION_NATIVE
} jts_section;

enum { JTS_ROW_UNKNOWN = 0 };

/* What V8 puts before a function's name, by jts_tier. */
extern const char *const jts_tier_markers[];

typedef struct jts_row {
    uint32_t type; /* numbers of strings; 0 is the empty one */
    uint32_t name;
    jts_tier tier;
    jts_section section;
    bool hidden;
    const char *library; /* that native code was first met in */
} jts_row;

typedef struct jts_rows {
    const jts_report_options *options;
    JTS_ARRAY(jts_row) list;
    JTS_ARRAY(char *) strings; /* which never move */
    jts_map row_index;
    jts_map string_index;
    jts_writer scratch;
    bool failed;
} jts_rows;

void jts_rows_init(jts_rows *rows, const jts_report_options *options);
void jts_rows_free(jts_rows *rows);

/* Finds or adds what `scratch` holds, and empties it. */
uint32_t jts_rows_take_string(jts_rows *rows);
uint32_t jts_rows_string(jts_rows *rows, jts_span text, jts_spelling spelling);

static inline const char *jts_rows_text(const jts_rows *rows, uint32_t string)
{
    return rows->strings.items[string];
}

/* Finds or adds, by type, name, tier and section. */
uint32_t jts_rows_add(jts_rows *rows, jts_row row);

/* "Type: *name", as the report shows it. */
const char *jts_rows_display(jts_rows *rows, uint32_t index);

#endif
