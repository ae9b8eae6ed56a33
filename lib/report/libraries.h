/* The libraries of the profiled process, and the native function at an address in one. A binary is
 * read when the first address falls in it. */
#ifndef JTS_REPORT_LIBRARIES_H
#define JTS_REPORT_LIBRARIES_H

#include "report/symbols.h"

typedef struct jts_binary {
    char *path;   /* as the log has it */
    uint32_t tag; /* 0 at first; the caller's to use */
    bool was_read;
    jts_symbols symbols;
} jts_binary;

/* In V8's layout, those of one file overlap. */
typedef struct jts_mapping {
    jts_addr start;
    jts_addr end;
    jts_addr lowest_start; /* of this mapping and all later ones */
    jts_binary *binary;
} jts_mapping;

typedef struct jts_libraries {
    const jts_report_options *options;
    jts_layout layout;
    JTS_ARRAY(jts_mapping) mappings; /* by ascending end */
    JTS_ARRAY(jts_binary *) binaries;
    jts_symbols listed; /* from options->symbols */
} jts_libraries;

typedef struct jts_native {
    jts_binary *binary;        /* NULL outside every library */
    jts_native_symbol *symbol; /* NULL if none holds the address */
    jts_addr start;            /* of the symbol, or else of the library */
} jts_native;

/* Free it even if this fails. */
jts_status jts_libraries_init(jts_libraries *libraries, const jts_report_options *options);
void jts_libraries_free(jts_libraries *libraries);

/* In jitscope's layout, other files that the range overlaps have been unloaded. */
jts_status jts_libraries_add(jts_libraries *libraries, const char *path, jts_addr start,
                             jts_addr end, jts_mapping *added);

/* NULL outside every library. Valid until the next is added. */
const jts_mapping *jts_libraries_mapping(const jts_libraries *libraries, jts_addr address);

/* A binary that cannot be read is no error: it gets one note, and has no symbols. */
jts_status jts_libraries_find(jts_libraries *libraries, jts_addr address, jts_native *found);

/* Adding *base to a symbol of the table gives its address. */
jts_status jts_libraries_symbols(jts_libraries *libraries, const jts_mapping *mapping,
                                 const jts_symbols **symbols, jts_addr *base);

#endif
