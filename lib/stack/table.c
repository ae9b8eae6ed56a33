#include "stack/table.h"

#include "base/error.h"
#include "hook/hooks.h"
#include "stack/state.h"

#include <stdlib.h>

/* With the description's list of steps or of returns, what makes two tables the same. So one that
 * is known is found without being expanded or checked. It has no padding. */
typedef struct table_key {
    jts_site site;
    uint16_t described;
    uint16_t own_unwind_data;
    uint32_t is_hook_stub;
    uint32_t prologue;
    uint32_t start;
    uint32_t saved;
    uint32_t frame_bytes;
    uint64_t count;
    uint64_t return_count;
} table_key;

_Static_assert(sizeof(table_key) == sizeof(jts_site) + 40, "keys are compared as bytes");

typedef struct table_list {
    const void *items;
    size_t bytes;
} table_list;

struct jts_frame_table {
    table_key key;
    uint64_t hash;
    size_t users;
    uint64_t least_size; /* of the code after the site */
    jts_shared_fdes fdes;
    jts_frame site_frame;
    jts_frame frame;
    jts_frame_step steps[]; /* the site's, then the frame's; the key's list follows them */
};

static table_list list_of_frame(const jts_frame *frame)
{
    if (frame->prologue == JTS_PROLOGUE_LEAF)
        return (table_list){frame->steps, frame->steps ? frame->count * sizeof *frame->steps : 0};
    return (table_list){frame->returns,
                        frame->returns ? frame->return_count * sizeof *frame->returns : 0};
}

static void free_table(jts_frame_table *table)
{
    jts_shared_fdes_free(&table->fdes);
    free(table);
}

static jts_status finish_table(jts_runtime *runtime, jts_frame_table *table)
{
    JTS_TRY(
        jts_frame_check(runtime->arch, &table->frame, table->key.is_hook_stub, &table->least_size));
    JTS_TRY(jts_shared_fdes_make(runtime, table->key.site, jts_frame_table_description(table),
                                 table->least_size, &table->fdes));
    /* One whose hash is taken goes unshared. */
    jts_map *tables = &runtime->stacks->tables;
    return jts_map_get(tables, table->hash) || jts_map_put(tables, table->hash, jts_address(table))
               ? JTS_OK
               : JTS_FAIL_MEMORY();
}

static jts_status make_table(jts_runtime *runtime, const table_key *key, uint64_t hash,
                             const jts_frame *frame, jts_frame_table **made)
{
    jts_steps *steps = &runtime->stacks->scratch;
    steps->count = 0;
    const jts_frame *site_frame = key->site.size ? jts_site_frame(runtime, key->site) : NULL;
    if (site_frame)
        JTS_TRY(jts_frame_expand(runtime->arch, site_frame, steps));
    const size_t site_count = steps->count;
    JTS_TRY(jts_frame_expand(runtime->arch, frame, steps));

    const table_list list = list_of_frame(frame);
    const size_t step_bytes = steps->count * sizeof *steps->items;
    jts_frame_table *table = malloc(sizeof *table + step_bytes + list.bytes);
    if (!table)
        return JTS_FAIL_MEMORY();
    *table = (jts_frame_table){.key = *key,
                               .hash = hash,
                               .site_frame = {.steps = table->steps, .count = site_count},
                               .frame = {.steps = table->steps + site_count,
                                         .count = steps->count - site_count,
                                         .own_unwind_data = key->own_unwind_data}};
    if (step_bytes)
        memcpy(table->steps, steps->items, step_bytes);
    if (list.bytes)
        memcpy(table->steps + steps->count, list.items, list.bytes);
    const jts_status status = finish_table(runtime, table);
    if (status == JTS_OK)
        *made = table;
    else
        free_table(table);
    return status;
}

static jts_status share_table(jts_runtime *runtime, const jts_code *code, jts_frame_table **table)
{
    static const jts_frame undescribed;
    const jts_frame *frame = code->frame ? code->frame : &undescribed;
    const table_list list = list_of_frame(frame);
    const table_key key = {.site = code->entry_site,
                           .described = code->frame != NULL,
                           .own_unwind_data = frame->own_unwind_data,
                           .is_hook_stub = code->kind == JTS_CODE_HOOK_STUB,
                           .prologue = frame->prologue,
                           .start = frame->start,
                           .saved = frame->saved,
                           .frame_bytes = frame->frame_bytes,
                           .count = frame->count,
                           .return_count = frame->return_count};
    const uint64_t hash = jts_hash_bytes(&key, sizeof key) ^ jts_hash_bytes(list.items, list.bytes);
    *table = jts_pointer(jts_map_get(&runtime->stacks->tables, hash));
    const jts_frame_table *known = *table;
    if (known && !memcmp(&known->key, &key, sizeof key) &&
        (!list.bytes || !memcmp(known->frame.steps + known->frame.count, list.items, list.bytes)))
        return JTS_OK;
    return make_table(runtime, &key, hash, frame, table);
}

jts_status jts_frame_table_acquire(jts_runtime *runtime, const jts_code *code,
                                   const jts_frame_table **table)
{
    *table = NULL;
    if (!code->frame && !code->entry_site.size)
        return JTS_OK;
    jts_frame_table *shared;
    JTS_TRY(share_table(runtime, code, &shared));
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
    free_table(owned);
}

const jts_frame *jts_frame_table_description(const jts_frame_table *table)
{
    return table && table->key.described ? &table->frame : NULL;
}

jts_site jts_frame_table_site(const jts_frame_table *table)
{
    return table ? table->key.site : (jts_site){0};
}

const jts_shared_fdes *jts_frame_table_fdes(const jts_frame_table *table)
{
    return &table->fdes;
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
