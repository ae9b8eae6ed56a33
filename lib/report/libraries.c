#include "report/libraries.h"

#include "base/error.h"
#include "report/text.h"

#include <stdlib.h>

enum { MAX_LIBRARIES = 16384 };

jts_status jts_libraries_init(jts_libraries *libraries, const jts_report_options *options)
{
    *libraries = (jts_libraries){.options = options};
    return options->symbols ? jts_symbols_read_list(&libraries->listed, options->symbols) : JTS_OK;
}

void jts_libraries_free(jts_libraries *libraries)
{
    for (size_t i = 0; i < libraries->binaries.count; i++) {
        jts_symbols_free(&libraries->binaries.items[i]->symbols);
        free(libraries->binaries.items[i]);
    }
    free(libraries->binaries.items);
    free(libraries->mappings.items);
    jts_symbols_free(&libraries->listed);
}

static jts_status find_binary(jts_libraries *libraries, const char *path, jts_binary **found)
{
    for (size_t i = libraries->binaries.count; i--;) {
        *found = libraries->binaries.items[i];
        if (!strcmp((*found)->path, path))
            return JTS_OK;
    }
    const size_t path_size = strlen(path) + 1;
    jts_binary *binary = calloc(1, sizeof *binary + path_size);
    if (!binary || !JTS_ARRAY_PUSH(&libraries->binaries, binary)) {
        free(binary);
        return JTS_FAIL_MEMORY();
    }
    binary->path = memcpy(binary + 1, path, path_size);
    *found = binary;
    return JTS_OK;
}

static bool supersedes(const jts_mapping *added, const jts_mapping *old, bool evicts)
{
    if (old->binary == added->binary && old->start == added->start)
        return old->end == added->end;
    return evicts && old->binary != added->binary && old->start < added->end &&
           added->start < old->end;
}

jts_status jts_libraries_add(jts_libraries *libraries, const char *path, jts_addr start,
                             jts_addr end, jts_mapping *added)
{
    if (JTS_MAX(libraries->mappings.count, libraries->binaries.count) >= MAX_LIBRARIES)
        return JTS_FAIL(JTS_ERR_LIMIT, "more than %d libraries are listed", MAX_LIBRARIES);
    jts_mapping mapping = {.start = start, .end = end};
    JTS_TRY(find_binary(libraries, path, &mapping.binary));
    if (!JTS_ARRAY_RESERVE(&libraries->mappings, libraries->mappings.count + 1))
        return JTS_FAIL_MEMORY();

    jts_mapping *items = libraries->mappings.items;
    size_t count = 0;
    for (size_t i = 0; i < libraries->mappings.count; i++)
        if (!supersedes(&mapping, &items[i], libraries->layout == JTS_LAYOUT_MODULE))
            items[count++] = items[i];
    libraries->mappings.count = count + 1;
    for (; count && items[count - 1].end > end; count--)
        items[count] = items[count - 1];
    items[count] = mapping;

    jts_addr lowest = UINT64_MAX;
    for (size_t i = libraries->mappings.count; i--;)
        items[i].lowest_start = lowest = JTS_MIN(lowest, items[i].start);
    *added = mapping;
    return JTS_OK;
}

/* What is really mapped is the tail of each range, so of those that overlap the first to end wins.
 */
const jts_mapping *jts_libraries_mapping(const jts_libraries *libraries, jts_addr address)
{
    const jts_mapping *items = libraries->mappings.items;
    size_t low = 0;
    size_t high = libraries->mappings.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < libraries->mappings.count && items[low].lowest_start <= address; low++)
        if (items[low].start <= address)
            return &items[low];
    return NULL;
}

/* Not "[vdso]", nor the "start-end" that V8 calls an anonymous mapping. */
static bool names_a_file(const char *path)
{
    const bool is_range = strchr(path, '-') && !path[strspn(path, "0123456789abcdef-")];
    return *path != '[' && !is_range && strcmp(path, "linux-vdso.so.1") != 0 &&
           strcmp(path, "linux-gate.so.1") != 0;
}

static void put_local_path(jts_writer *out, const jts_report_options *options, const char *path)
{
    const char *extension = strrchr(path, '.');
    if (options->apk_library && extension && !strcmp(extension, ".apk")) {
        path = options->apk_library;
    } else if (options->sysroot && !options->target) {
        jts_put_text(out, options->sysroot);
        jts_put_text(out, *path == '/' ? "" : "/");
    }
    if (options->target) {
        const char *slash = strrchr(path, '/');
        jts_put_text(out, options->target);
        path = slash ? slash + 1 : path;
    }
    jts_put_string(out, path);
}

/* jitscope logs exactly where the code ends, which tells most rebuilt files from the one that ran.
 */
static jts_status read_symbols(const jts_libraries *libraries, const jts_mapping *mapping,
                               const char *path)
{
    jts_symbols *symbols = &mapping->binary->symbols;
    JTS_TRY(jts_symbols_read_elf(symbols, path, libraries->options->sysroot, libraries->layout));
    if (libraries->layout != JTS_LAYOUT_MODULE ||
        symbols->code_end == mapping->end - mapping->start)
        return JTS_OK;
    jts_symbols_free(symbols);
    return JTS_FAIL(JTS_ERR_FORMAT, "%s is not the build that ran", path);
}

static jts_status read_binary(const jts_libraries *libraries, const jts_mapping *mapping)
{
    const jts_report_options *options = libraries->options;
    jts_binary *binary = mapping->binary;
    binary->was_read = true;
    if (!names_a_file(binary->path))
        return JTS_OK;
    jts_writer path = {0};
    put_local_path(&path, options, binary->path);
    jts_status status = jts_writer_finish(&path);
    if (status == JTS_OK)
        status = read_symbols(libraries, mapping, (const char *)path.bytes);
    jts_writer_free(&path);
    if (status == JTS_OK || status == JTS_ERR_MEMORY)
        return status;
    jts_report_note(options, "warning: %s; its ticks go to the library (see --sysroot, --symbols)",
                    jts_error_message());
    return JTS_OK;
}

jts_status jts_libraries_symbols(jts_libraries *libraries, const jts_mapping *mapping,
                                 const jts_symbols **symbols, jts_addr *base)
{
    const bool is_listed = libraries->options->symbols;
    *symbols = is_listed ? &libraries->listed : &mapping->binary->symbols;
    *base = is_listed ? 0 : mapping->start;
    return is_listed || mapping->binary->was_read ? JTS_OK : read_binary(libraries, mapping);
}

jts_status jts_libraries_find(jts_libraries *libraries, jts_addr address, jts_native *found)
{
    *found = (jts_native){0};
    const jts_mapping *mapping = jts_libraries_mapping(libraries, address);
    if (!mapping)
        return JTS_OK;
    const jts_symbols *symbols;
    jts_addr base;
    JTS_TRY(jts_libraries_symbols(libraries, mapping, &symbols, &base));
    found->binary = mapping->binary;
    found->symbol = jts_symbols_find(symbols, address - base);
    found->start = found->symbol ? base + found->symbol->start : mapping->start;
    return JTS_OK;
}
