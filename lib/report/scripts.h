/* The scripts in one of V8's logs, which turn its source offsets into lines. A zeroed set is empty.
 */
#ifndef JTS_REPORT_SCRIPTS_H
#define JTS_REPORT_SCRIPTS_H

#include "report/log.h"

typedef struct jts_script {
    const char *url;
    const char *text;                /* NULL unless sources are wanted */
    JTS_ARRAY(uint32_t) line_starts; /* of line 2 and on, in UTF-16 code units */
} jts_script;

typedef struct jts_scripts {
    JTS_ARRAY(jts_script) list;
    jts_map by_id;       /* to 1 + the index in the list */
    jts_map by_function; /* the same, from the id of a mapped function */

    /* Of the record being read. */
    JTS_ARRAY(jts_mapped_function *) functions;
    JTS_ARRAY(struct jts_inlining) inlinings;
    JTS_ARRAY(jts_line) lines;
    JTS_ARRAY(jts_inlined) ranges;
    JTS_ARRAY(uint32_t) columns; /* of the ranges */
} jts_scripts;

void jts_scripts_free(jts_scripts *scripts);

jts_status jts_scripts_add(jts_scripts *scripts, jts_log *log, uint64_t id, const char *url,
                           jts_span escaped_text);

/* Gives the code its lines and inlined ranges. Code inlined from a function that the log has not
 * named stays at the line of its call. */
jts_status jts_scripts_set_positions(jts_scripts *scripts, jts_log *log,
                                     const jts_log_positions *record);

/* Hands the profile the text of each script that its symbols name. */
jts_status jts_scripts_attach(const jts_scripts *scripts, jts_profile *profile);

#endif
