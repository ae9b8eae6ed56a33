#include "profile/native_names.h"

#include "os/symbols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct jts_native_table {
    jts_addr start;
    jts_os_symbols symbols;
} jts_native_table;

/* What native code does, it does for its caller, so it inherits the caller's origin. */
static jts_code_entry *natives_put(jts_code_map *map, const char *name, const char *module,
                                   jts_addr start, uint64_t size)
{
    const jts_code code = {.name = name,
                           .file = module,
                           .address = start,
                           .size = (size_t)size,
                           .token = JTS_TOKEN_INHERIT};
    jts_code_entry *entry = jts_code_map_add(map, &code);
    if (entry)
        entry->named.symbol.kind = JTS_SYMBOL_NATIVE;
    return entry;
}

bool jts_native_names_add(jts_native_names *natives, const jts_library *library)
{
    if (library->end <= library->start)
        return true;
    for (size_t i = natives->tables.count; i--;) {
        jts_native_table *table = &natives->tables.items[i];
        if (table->start >= library->start && table->start < library->end) {
            jts_os_symbols_free(&table->symbols);
            *table = natives->tables.items[--natives->tables.count];
        }
    }
    const uint64_t size = library->end - library->start;
    jts_code_map_evict(&natives->functions, library->start, size);
    const char *slash = strrchr(library->path, '/');
    char name[280];
    (void)snprintf(name, sizeof name, "[%s]", slash ? slash + 1 : library->path);
    return natives_put(&natives->modules, name, library->path, library->start, size);
}

static const jts_os_symbols *natives_table(jts_native_names *natives, jts_addr start)
{
    size_t i = 0;
    while (i < natives->tables.count && natives->tables.items[i].start != start)
        i++;
    if (i == natives->tables.count &&
        !JTS_ARRAY_PUSH(&natives->tables, (jts_native_table){start, jts_os_symbols_load(start)}))
        return NULL;
    return &natives->tables.items[i].symbols;
}

jts_code_entry *jts_native_names_find(jts_native_names *natives, jts_addr address)
{
    jts_code_entry *module = jts_code_map_find(&natives->modules, address);
    if (!module)
        return NULL;
    jts_code_entry *function = jts_code_map_find(&natives->functions, address);
    if (function)
        return function;
    const jts_os_symbols *table = natives_table(natives, module->start);
    const jts_os_symbol *symbol = table ? jts_os_symbols_find(table, address) : NULL;
    if (symbol)
        function = natives_put(&natives->functions, symbol->name, module->named.symbol.file,
                               symbol->start, symbol->size);
    return function ? function : module;
}

void jts_native_names_free(jts_native_names *natives)
{
    for (size_t i = 0; i < natives->tables.count; i++)
        jts_os_symbols_free(&natives->tables.items[i].symbols);
    free(natives->tables.items);
    jts_code_map_free(&natives->modules);
    jts_code_map_free(&natives->functions);
    *natives = (jts_native_names){0};
}
