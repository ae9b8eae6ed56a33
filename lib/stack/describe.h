/* Frame descriptions as plain steps. */
#ifndef JTS_STACK_DESCRIBE_H
#define JTS_STACK_DESCRIBE_H

#include "base/array.h"
#include "stack/row.h"

#include <jitscope/code.h>

typedef JTS_ARRAY(jts_frame_step) jts_steps;

/* Appends the description's own steps, or those of its ready-made prologue. */
jts_status jts_frame_expand(const jts_arch *arch, const jts_frame *frame, jts_steps *steps);

/* Checks all that does not depend on the code's size, and gives the least size that the steps fit.
 * A hook stub may keep its return address outside its frame. */
jts_status jts_frame_check(const jts_arch *arch, const jts_frame *frame, bool is_hook_stub,
                           uint64_t *least_size);
jts_status jts_frame_check_size(const jts_code *code, uint64_t least_size);

/* Reads one function's rows in code order: its entry site's, then its own. Signal-safe. */
typedef struct jts_row_cursor {
    const jts_arch *arch;
    const jts_frame *site_frame;
    const jts_frame *frame;
    uint64_t site_size;
    uint64_t code_size;
    size_t next; /* counts through the site's steps, then the frame's */
    jts_row row;
    jts_row kept;
} jts_row_cursor;

/* Either frame may be NULL. Both are plain steps that have been checked. */
void jts_rows_open(jts_row_cursor *cursor, const jts_arch *arch, const jts_frame *site_frame,
                   const jts_frame *frame, uint64_t site_size, uint64_t code_size);

/* Brings the row up to `offset`, and returns the offset of the next change, or UINT64_MAX. */
uint64_t jts_rows_seek(jts_row_cursor *cursor, uint64_t offset);

#endif
