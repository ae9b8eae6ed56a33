#include "stack/table.h"

#include "base/error.h"
#include "hook/hooks.h"
#include "stack/state.h"

#include <stdlib.h>

/* With the steps, what makes two tables the same. It has no padding. */
typedef struct table_key {
    jts_site site;
    uint16_t described;
    uint16_t own_unwind_data;
    uint32_t is_hook_stub;
    uint64_t site_count;
    uint64_t count; /* of all steps, the site's first */
} table_key;

struct jts_frame_table {
    table_key key;
    uint64_t hash;
    size_t users;
    uint64_t least_size; /* of the code after the site */
    jts_frame site_frame;
    jts_frame frame;
    jts_frame_step steps[];
};

static jts_status make_table(const jts_arch *arch, const table_key *key,
                             const jts_frame_step *steps, jts_frame_table **made)
{
    const size_t site_count = (size_t)key->site_count;
    const size_t count = (size_t)key->count;
    jts_frame_table *table = malloc(sizeof *table + count * sizeof *steps);
    if (!table)
        return JTS_FAIL_MEMORY();
    *table = (jts_frame_table){.key = *key};
    if (count)
        memcpy(table->steps, steps, count * sizeof *steps);
    table->site_frame = (jts_frame){.steps = table->steps, .count = site_count};
    table->frame = (jts_frame){.steps = table->steps + site_count, .count = count - site_count};
    table->frame.own_unwind_data = key->own_unwind_data;
    const jts_status status =
        jts_frame_check(arch, &table->frame, key->is_hook_stub, &table->least_size);
    if (status == JTS_OK)
        *made = table;
    else
        free(table);
    return status;
}

/* Finds or makes the table of the steps in `scratch`. */
static jts_status share_table(jts_runtime *runtime, const table_key *key, jts_frame_table **table)
{
    jts_stacks *stacks = runtime->stacks;
    const jts_frame_step *steps = stacks->scratch.items;
    const size_t bytes = stacks->scratch.count * sizeof *steps;
    const uint64_t hash = jts_hash_bytes(key, sizeof *key) ^ jts_hash_bytes(steps, bytes);
    jts_frame_table *known = jts_pointer(jts_map_get(&stacks->tables, hash));
    if (known && !memcmp(&known->key, key, sizeof *key) &&
        (!bytes || !memcmp(known->steps, steps, bytes))) {
        *table = known;
        return JTS_OK;
    }
    JTS_TRY(make_table(runtime->arch, key, steps, table));
    (*table)->hash = hash;
    /* One whose hash is taken goes unshared. */
    if (known || jts_map_put(&stacks->tables, hash, jts_address(*table)))
        return JTS_OK;
    free(*table);
    return JTS_FAIL_MEMORY();
}

jts_status jts_frame_table_acquire(jts_runtime *runtime, const jts_code *code,
                                   const jts_frame_table **table)
{
    *table = NULL;
    const jts_site site = code->entry_site;
    if (!code->frame && !site.size)
        return JTS_OK;

    jts_steps *steps = &runtime->stacks->scratch;
    steps->count = 0;
    const jts_frame *site_frame = site.size ? jts_site_frame(runtime, site) : NULL;
    if (site_frame)
        JTS_TRY(jts_frame_expand(runtime->arch, site_frame, steps));
    table_key key = {.site = site,
                     .described = code->frame != NULL,
                     .own_unwind_data = code->frame && code->frame->own_unwind_data,
                     .is_hook_stub = code->kind == JTS_CODE_HOOK_STUB,
                     .site_count = steps->count};
    if (code->frame)
        JTS_TRY(jts_frame_expand(runtime->arch, code->frame, steps));
    key.count = steps->count;

    jts_frame_table *shared;
    JTS_TRY(share_table(runtime, &key, &shared));
    shared->users++;
    const jts_status status = jts_frame_check_size(code, shared->least_size);
    if (status == JTS_OK)
        *table = shared;
    else
        jts_frame_table_release(runtime, shared);
    return status;
}

void jts_frame_table_release(jts_runtime *runtime, const jts_frame_table *table)
{
    jts_frame_table *owned = (jts_frame_table *)table;
    if (!owned || --owned->users)
        return;
    if (jts_map_get(&runtime->stacks->tables, owned->hash) == jts_address(owned))
        jts_map_remove(&runtime->stacks->tables, owned->hash);
    free(owned);
}

const jts_frame *jts_frame_table_description(const jts_frame_table *table)
{
    return table && table->key.described ? &table->frame : NULL;
}

jts_site jts_frame_table_site(const jts_frame_table *table)
{
    return table ? table->key.site : (jts_site){0};
}

bool jts_frame_table_row(const jts_frame_table *table, const jts_arch *arch, uint64_t offset,
                         uint64_t size, jts_row *row)
{
    if (!table || (!table->key.described && offset >= table->key.site.size))
        return false;
    jts_row_cursor cursor;
    jts_rows_open(&cursor, arch, &table->site_frame, &table->frame, table->key.site.size, size);
    jts_rows_seek(&cursor, offset);
    *row = cursor.row;
    return true;
}
