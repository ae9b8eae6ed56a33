#include "code/record.h"

#include "base/error.h"
#include "base/util.h"
#include "code/state.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RECORD_MOST_ENTRIES = 1 << 26 };

jts_status jts_record_check_range(const jts_runtime *runtime, jts_addr address, size_t size)
{
    const jts_addr highest = runtime->arch->info.word_bytes == 4 ? UINT32_MAX : UINTPTR_MAX;
    if (!size)
        return JTS_FAIL(JTS_ERR_EMPTY_RANGE, "the code at 0x%" PRIx64 " is an empty range",
                        address);
    if (address > highest || size > highest - address)
        return JTS_FAIL(JTS_ERR_WRAPPED_RANGE,
                        "the range of %zu bytes at 0x%" PRIx64 " wraps around the address space",
                        size, address);
    return JTS_OK;
}

static jts_status record_check_tables(const jts_code *code)
{
    if ((code->line_count && !code->lines) || (code->inlined_count && !code->inlined))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "a table of '%s' has a count but is NULL", code->name);
    if (code->line_count > RECORD_MOST_ENTRIES || code->inlined_count > RECORD_MOST_ENTRIES)
        return JTS_FAIL(JTS_ERR_LIMIT, "a table of '%s' has more than %d entries", code->name,
                        RECORD_MOST_ENTRIES);
    for (size_t i = 0; i < code->line_count; i++) {
        if (code->lines[i].offset > code->size)
            return JTS_FAIL(JTS_ERR_ARGUMENT, "line entry %zu of '%s' lies past its %zu bytes", i,
                            code->name, code->size);
        if (i && code->lines[i].offset < code->lines[i - 1].offset)
            return JTS_FAIL(JTS_ERR_ARGUMENT, "line entry %zu of '%s' is not in ascending order", i,
                            code->name);
    }
    for (size_t i = 0; i < code->inlined_count; i++) {
        const jts_inlined *range = &code->inlined[i];
        if (!range->name)
            return JTS_FAIL(JTS_ERR_ARGUMENT, "inlined range %zu of '%s' has no name", i,
                            code->name);
        if (!range->size || (uint64_t)range->offset + range->size > JTS_MIN(code->size, UINT32_MAX))
            return JTS_FAIL(JTS_ERR_ARGUMENT,
                            "inlined range %zu of '%s' is empty or lies past its %zu bytes", i,
                            code->name, code->size);
    }
    return JTS_OK;
}

static jts_status record_check(const jts_runtime *runtime, const jts_code *code)
{
    if (!code->name)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the code at 0x%" PRIx64 " has no name", code->address);
    JTS_TRY(jts_record_check_range(runtime, code->address, code->size));
    if ((unsigned)code->kind > JTS_CODE_HOOK_STUB || (unsigned)code->tier > JTS_TIER_OPTIMIZED)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "'%s' has an unknown kind or tier", code->name);
    return record_check_tables(code);
}

static int compare_inlined(const void *left, const void *right)
{
    const jts_inlined *a = left;
    const jts_inlined *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return a->name < b->name ? -1 : 1; /* the names were copied in the order given */
}

static jts_status record_nest_inlined(jts_record *record)
{
    uint32_t ends[JTS_INLINED_MAX_DEPTH];
    size_t depth = 0;
    qsort(record->inlined, record->inlined_count, sizeof(jts_inlined), compare_inlined);
    for (size_t i = 0; i < record->inlined_count; i++) {
        const jts_inlined *range = &record->inlined[i];
        while (depth && ends[depth - 1] <= range->offset)
            depth--;
        if (depth && range->offset + range->size > ends[depth - 1])
            return JTS_FAIL(JTS_ERR_ARGUMENT, "inlined '%s' in '%s' overlaps part of another range",
                            range->name, jts_record_name(record));
        if (depth == JTS_INLINED_MAX_DEPTH)
            return JTS_FAIL(JTS_ERR_LIMIT, "the inlined ranges of '%s' nest more than %d deep",
                            jts_record_name(record), JTS_INLINED_MAX_DEPTH);
        ends[depth++] = range->offset + range->size;
    }
    return JTS_OK;
}

static size_t record_text_size(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const char *record_copy(char **at, const void *bytes, size_t size)
{
    if (!size)
        return NULL;
    *at += size;
    return memcpy(*at - size, bytes, size);
}

static jts_status record_complete(jts_runtime *runtime, const jts_code *code, jts_record *record)
{
    if (code->inlined_count)
        JTS_TRY(record_nest_inlined(record));
    if (code->file) {
        record->file = jts_file_name_acquire(&runtime->registry->file_names, code->file);
        if (!record->file)
            return JTS_FAIL_MEMORY();
    }
    if (code->frame || code->entry_site.size)
        return jts_frame_table_acquire(runtime, code, &record->frame);
    return JTS_OK;
}

jts_status jts_record_create(jts_runtime *runtime, const jts_code *code, jts_record **record)
{
    JTS_TRY(record_check(runtime, code));
    const size_t name_size = record_text_size(code->name);
    const size_t lines_size = code->line_count * sizeof(jts_line);
    uint64_t size = (uint64_t)sizeof(jts_record) + lines_size + name_size;
    for (size_t i = 0; i < code->inlined_count; i++)
        size += sizeof(jts_inlined) + record_text_size(code->inlined[i].name) +
                record_text_size(code->inlined[i].file);
    jts_record *copy =
        size <= PTRDIFF_MAX ? jts_pool_take(&runtime->registry->pool, (size_t)size) : NULL;
    if (!copy)
        return JTS_FAIL_MEMORY();

    *copy = (jts_record){.function = code->function,
                         .token = code->token,
                         .line = code->line,
                         .line_count = (uint32_t)code->line_count,
                         .inlined_count = (uint32_t)code->inlined_count,
                         .bytes = (uint16_t)JTS_MIN(size, UINT16_MAX),
                         .kind = code->kind & 0xf,
                         .tier = code->tier & 0xf,
                         .thumb = code->thumb};
    char *at = (char *)(copy->inlined + code->inlined_count);
    record_copy(&at, code->lines, lines_size);
    record_copy(&at, code->name, name_size);
    for (size_t i = 0; i < code->inlined_count; i++) {
        jts_inlined *range = &copy->inlined[i];
        *range = code->inlined[i];
        range->name = record_copy(&at, range->name, record_text_size(range->name));
        range->file = record_copy(&at, range->file, record_text_size(range->file));
    }
    const jts_status status = record_complete(runtime, code, copy);
    if (status == JTS_OK)
        *record = copy;
    else
        jts_record_free(runtime, copy);
    return status;
}

void jts_record_free(jts_runtime *runtime, jts_record *record)
{
    if (record->frame)
        jts_frame_table_release(runtime, record->frame);
    if (record->file)
        jts_file_name_release(&runtime->registry->file_names, record->file);
    jts_pool_give(&runtime->registry->pool, record, record->bytes);
}

void jts_record_describe(const jts_range *range, jts_code *code)
{
    const jts_record *record = range->record;
    *code = (jts_code){.name = jts_record_name(record),
                       .address = range->start,
                       .size = range->size,
                       .kind = record->kind,
                       .tier = record->tier,
                       .file = record->file ? record->file->text : NULL,
                       .line = record->line,
                       .thumb = record->thumb,
                       .function = atomic_load_explicit(&record->function, memory_order_relaxed),
                       .token = record->token,
                       .frame = record->frame ? jts_frame_table_description(record->frame) : NULL,
                       .entry_site =
                           record->frame ? jts_frame_table_site(record->frame) : (jts_site){0},
                       .lines = record->line_count ? jts_record_lines(record) : NULL,
                       .line_count = record->line_count,
                       .inlined = record->inlined_count ? record->inlined : NULL,
                       .inlined_count = record->inlined_count};
}
