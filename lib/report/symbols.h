/* Tables of native functions, from an ELF file of any ISA or from a list in JSON. */
#ifndef JTS_REPORT_SYMBOLS_H
#define JTS_REPORT_SYMBOLS_H

#include "base/array.h"
#include "base/writer.h"

#include <jitscope/report.h>

/* What a log's range for a library covers, and so what its symbols count from. */
typedef enum jts_layout {
    JTS_LAYOUT_SEGMENT, /* V8's: one executable segment, from its address less its file offset */
    JTS_LAYOUT_MODULE   /* jitscope's: from where the file's first byte lies to the last of its code
                         */
} jts_layout;

typedef struct jts_native_symbol {
    uint64_t start; /* an address in a list; in an ELF file's table, as its jts_layout says */
    uint64_t end;
    const char *name; /* mangled */
    uint32_t outer;   /* 1 + the index of the symbol that this one starts inside, or 0 */
    uint32_t tag;     /* 0 at first; the caller's to use */
} jts_native_symbol;

typedef struct jts_symbols {
    JTS_ARRAY(jts_native_symbol) list; /* by ascending start, with no two starts equal */
    struct Dwfl *elf;                  /* the names belong to one of these two */
    struct json_t *json;
    uint64_t code_end; /* of an ELF file, counted as its symbols are */
} jts_symbols;

/* Also looks for a separate debug file, by build id and by debug link, under `sysroot`. */
jts_status jts_symbols_read_elf(jts_symbols *symbols, const char *path, const char *sysroot,
                                jts_layout layout);

/* An array of [name, start, end]. */
jts_status jts_symbols_read_list(jts_symbols *symbols, const char *path);

void jts_symbols_free(jts_symbols *symbols);

/* The index of the first symbol that starts at or after `at`. */
size_t jts_symbols_from(const jts_symbols *symbols, uint64_t at);

/* The innermost symbol that holds `at`, or NULL. */
jts_native_symbol *jts_symbols_find(const jts_symbols *symbols, uint64_t at);

/* Appends the demangled name, in valid UTF-8 and without its "@VERSION". */
void jts_put_symbol_name(jts_writer *out, const jts_native_symbol *symbol);

#endif
