/* The bottom-up tree of the text report. Past a fixed size it takes no more branches: the chains
 * that do not fit wait in a temporary file, and only those that will be printed come back. */
#ifndef JTS_REPORT_CALLERS_H
#define JTS_REPORT_CALLERS_H

#include "profile/tree.h"

#include <stdio.h>

enum { JTS_CALLERS_MAX_CHAIN = 4096 };

typedef struct jts_callers {
    jts_tree tree;
    FILE *waiting;
    bool has_no_file; /* none could be made, so the tree grows on */
} jts_callers;

static inline bool jts_callers_is_printed(uint64_t ticks, uint64_t parent_ticks)
{
    return (double)ticks / (double)parent_ticks * 100 >= 1.0;
}

/* Counts one tick. The chain starts with the innermost row. */
jts_status jts_callers_add(jts_callers *callers, const uint32_t *rows, uint32_t count);

/* Finishes the tree. The top level is whole, and so are the children of each printed node. `ticks`
 * is the base of the top level; if it is 0, all of that level is printed. */
jts_status jts_callers_finish(jts_callers *callers, uint64_t ticks);

void jts_callers_free(jts_callers *callers);

#endif
