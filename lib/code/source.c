#include "code/source.h"

#include "base/error.h"
#include "base/util.h"
#include "code/state.h"

#include <stdlib.h>

static unsigned source_units(uint8_t byte, jts_source_unit unit)
{
    if (unit == JTS_SOURCE_BYTES)
        return 1;
    if ((byte & 0xc0) == 0x80) /* not the first byte of its character */
        return 0;
    return unit == JTS_SOURCE_UTF16 && byte >= 0xf0 ? 2 : 1;
}

static bool source_find_lines(jts_source *source, const char *text, size_t size,
                              jts_source_unit unit)
{
    for (size_t i = 0; i < size; i++) {
        source->length += source_units((uint8_t)text[i], unit);
        const bool ends_line =
            text[i] == '\n' || (text[i] == '\r' && (i + 1 == size || text[i + 1] != '\n'));
        if (ends_line &&
            !JTS_ARRAY_PUSH(&source->lines,
                            (jts_line){source->length, (uint32_t)source->lines.count + 2}))
            return false;
    }
    return true;
}

static void source_free(jts_source *source)
{
    free(source->lines.items);
    free(source);
}

jts_status jts_source_add(jts_runtime *runtime, const char *file, const char *text, size_t size,
                          jts_source_unit unit, jts_source **source)
{
    if (!runtime || !file || (size && !text) || !source)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "the runtime, the file, the text or the place for the source is NULL");
    *source = NULL;
    if ((unsigned)unit > JTS_SOURCE_UTF16)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "%s has an unknown unit of offsets", file);
    if (size > INT32_MAX)
        return JTS_FAIL(JTS_ERR_LIMIT, "the text of %s is 2 GiB or longer", file);
    const size_t file_size = strlen(file) + 1;
    jts_source *added = calloc(1, sizeof *added + file_size);
    if (!added)
        return JTS_FAIL_MEMORY();
    memcpy(added->file, file, file_size);
    added->runtime = runtime;
    if (!source_find_lines(added, text, size, unit)) {
        source_free(added);
        return JTS_FAIL_MEMORY();
    }
    *source = jts_source_hold(added);
    jts_registry_lock(runtime->registry);
    LIST_INSERT_HEAD(&runtime->registry->sources, added, link);
    jts_registry_unlock(runtime->registry);
    return JTS_OK;
}

jts_source *jts_source_hold(jts_source *source)
{
    if (source)
        atomic_fetch_add(&source->users, 1);
    return source;
}

void jts_source_remove(jts_source *source)
{
    if (!source || atomic_fetch_sub(&source->users, 1) > 1)
        return;
    jts_registry_lock(source->runtime->registry);
    LIST_REMOVE(source, link);
    jts_registry_unlock(source->runtime->registry);
    source_free(source);
}

uint32_t jts_source_line(const jts_source *source, uint32_t offset)
{
    if (!source || offset > source->length)
        return 0;
    const jts_code text = {
        .line = 1, .lines = source->lines.items, .line_count = source->lines.count};
    return jts_code_line_at(&text, offset);
}

void jts_sources_free(jts_runtime *runtime)
{
    for (jts_source *source = LIST_FIRST(&runtime->registry->sources), *next; source;
         source = next) {
        next = LIST_NEXT(source, link);
        source_free(source);
    }
}
