#include "stack/table.h"

jts_status jts_frame_table_acquire(jts_runtime *runtime, const jts_code *code,
                                   const jts_frame_table **table)
{
    (void)runtime;
    (void)code;
    *table = NULL;
    return JTS_OK;
}

void jts_frame_table_release(jts_runtime *runtime, const jts_frame_table *table)
{
    (void)runtime;
    (void)table;
}

const jts_frame *jts_frame_table_description(const jts_frame_table *table)
{
    (void)table;
    return NULL;
}

jts_site jts_frame_table_site(const jts_frame_table *table)
{
    (void)table;
    return (jts_site){0};
}
