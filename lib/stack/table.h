/* A frame description as the registry keeps it: checked, joined with its entry site's own steps,
 * and shared between the functions that have the same one. */
#ifndef JTS_STACK_TABLE_H
#define JTS_STACK_TABLE_H

#include "stack/row.h"
#include "stack/unwind.h"

#include <jitscope/code.h>

typedef struct jts_frame_table jts_frame_table;

/* The registry makes both calls under its lock, and releases a table once no reader can hold it.
 * Code with neither a description nor a site gets NULL. */
jts_status jts_frame_table_acquire(jts_runtime *runtime, const jts_code *code,
                                   const jts_frame_table **table);
void jts_frame_table_release(jts_runtime *runtime, const jts_frame_table *table);

/* What the code was registered with, for jts_code.frame and entry_site in events. */
const jts_frame *jts_frame_table_description(const jts_frame_table *table);
jts_site jts_frame_table_site(const jts_frame_table *table);

const jts_shared_fdes *jts_frame_table_fdes(const jts_frame_table *table);

/* The row at `offset` into code of `size` bytes. False where nothing describes it. Signal-safe. */
bool jts_frame_table_row(const jts_frame_table *table, const jts_arch *arch, uint64_t offset,
                         uint64_t size, jts_row *row);

#endif
