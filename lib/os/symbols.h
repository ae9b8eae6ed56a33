/* The function symbols of a loaded module, from its file. dladdr would miss all that are not
 * exported, which is most of a program, and would wait for the lock that dlopen holds. */
#ifndef JTS_OS_SYMBOLS_H
#define JTS_OS_SYMBOLS_H

#include <jitscope/base.h>

typedef struct jts_os_symbol {
    jts_addr start;
    uint64_t size;
    const char *name;
} jts_os_symbol;

typedef struct jts_os_symbols {
    jts_os_symbol *items; /* by address, with no overlaps */
    size_t count;
    char *names;
} jts_os_symbols;

/* For the module whose file offset 0 is mapped at `start`. The table is empty if the module is
 * gone, or its file cannot be read or is not the one that was loaded. */
jts_os_symbols jts_os_symbols_load(jts_addr start);
void jts_os_symbols_free(jts_os_symbols *symbols);

/* NULL if no function holds the address. */
const jts_os_symbol *jts_os_symbols_find(const jts_os_symbols *symbols, jts_addr address);

#endif
