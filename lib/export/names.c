#include "export/names.h"

#include "base/error.h"
#include "base/map.h"
#include "export/json.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

jts_status jts_texts_make(jts_texts *texts, size_t count, jts_text_maker make, void *user)
{
    *texts = (jts_texts){.starts = calloc(count + 1, sizeof(size_t))};
    if (!texts->starts)
        return JTS_FAIL_MEMORY();
    for (size_t i = 0; i < count; i++) {
        make(&texts->text, i, user);
        jts_put_int(&texts->text, 0, 1);
        texts->starts[i + 1] = texts->text.size;
    }
    return jts_writer_finish(&texts->text);
}

void jts_texts_free(jts_texts *texts)
{
    jts_writer_free(&texts->text);
    free(texts->starts);
    texts->starts = NULL;
}

const char *jts_symbol_category(const jts_symbol *symbol)
{
    static const char *const tiers[] = {NULL, "interpreted", "baseline", "middle", "optimized"};
    static const char *const kinds[] = {"generated", "stub", "callback", "native", "vm"};
    if (symbol->inlined)
        return "inlined";
    return symbol->tier ? tiers[symbol->tier] : kinds[symbol->kind];
}

typedef struct naming {
    const jts_symbol *symbols;
    jts_map first_of_name; /* 1 + a symbol's index, or SHARED_NAME */
    bool distinct;
} naming;

#define SHARED_NAME UINT64_MAX

static uint64_t name_key(const jts_symbol *symbol)
{
    return jts_hash_bytes(symbol->name, strlen(symbol->name));
}

static bool same_position(const jts_symbol *a, const jts_symbol *b)
{
    return a->line == b->line && a->column == b->column && strcmp(a->file, b->file) == 0;
}

static bool note_name(naming *names, size_t index)
{
    const jts_symbol *symbol = &names->symbols[index];
    if (symbol->kind == JTS_SYMBOL_NATIVE)
        return true;
    const uint64_t key = name_key(symbol);
    const uint64_t first = jts_map_get(&names->first_of_name, key);
    if (first == SHARED_NAME || (first && same_position(symbol, &names->symbols[first - 1])))
        return true;
    return jts_map_put(&names->first_of_name, key, first ? SHARED_NAME : index + 1);
}

/* Where a native function and a generated one are both "main", the native one gives way. */
static bool needs_position(const naming *names, const jts_symbol *symbol)
{
    const uint64_t first = jts_map_get(&names->first_of_name, name_key(symbol));
    return !symbol->name[0] || first == SHARED_NAME || (first && symbol->kind == JTS_SYMBOL_NATIVE);
}

static void put_position(jts_writer *out, const jts_symbol *symbol)
{
    if (!symbol->file[0] && !symbol->line)
        return;
    jts_put_text(out, " ");
    const char *slash = symbol->kind == JTS_SYMBOL_NATIVE ? strrchr(symbol->file, '/') : NULL;
    const char *file = slash ? slash + 1 : symbol->file;
    jts_put_utf8(out, file, strlen(file));
    if (symbol->line)
        jts_put_format(out, symbol->column ? ":%u:%u" : ":%u", symbol->line, symbol->column);
}

static void put_name(jts_writer *out, size_t index, void *user)
{
    const naming *names = user;
    const jts_symbol *symbol = &names->symbols[index];
    char *demangled = symbol->kind == JTS_SYMBOL_NATIVE && symbol->name[0] == '_'
                          ? cplus_demangle(symbol->name, DMGL_PARAMS | DMGL_AUTO)
                          : NULL;
    const char *name = demangled ? demangled : symbol->name;
    jts_put_utf8(out, name, strlen(name));
    free(demangled);
    if (names->distinct && !symbol->name[0])
        jts_put_text(out, "(anonymous)");
    if (names->distinct && needs_position(names, symbol))
        put_position(out, symbol);
    if (symbol->tier || symbol->inlined)
        jts_put_format(out, " [%s]", jts_symbol_category(symbol));
}

jts_status jts_names_make(jts_texts *names, const jts_symbol *symbols, size_t count, bool distinct)
{
    naming work = {.symbols = symbols, .distinct = distinct};
    bool noted = true;
    for (size_t i = 0; distinct && noted && i < count; i++)
        noted = note_name(&work, i);
    const jts_status status =
        noted ? jts_texts_make(names, count, put_name, &work) : JTS_FAIL_MEMORY();
    jts_map_free(&work.first_of_name);
    return status;
}
