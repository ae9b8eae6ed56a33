/* The unwinder behind C++ exceptions and backtrace(). The core does not link it. */
#ifndef JTS_OS_UNWINDER_H
#define JTS_OS_UNWINDER_H

#include <jitscope/base.h>

/* A function of libgcc_s, which is loaded as backtrace() would load it; NULL if there is none. */
void *jts_os_libgcc_function(const char *name);

/* The one that the program links, if any, by a weak reference. */
#define JTS_UNWINDER_FUNCTION(name)                                                                \
    ((name) ? (name) : (__typeof__(name) *)jts_os_libgcc_function(#name))

/* What libgcc keeps about one table. */
typedef struct jts_unwinder_object {
    void *words[8];
} jts_unwinder_object;

typedef struct jts_unwinder {
    /* NULL if the process has no unwinder. */
    void (*add_fde)(void *fde);
    void (*remove_fde)(void *fde);
    /* Set only where what is registered goes on a linear list, as in libgcc up to version 12. A
     * table is a list of .eh_frame sections that ends in NULL. */
    void (*add_table)(void *table, jts_unwinder_object *object);
    void *(*remove_table)(const void *table);
} jts_unwinder;

jts_unwinder jts_os_unwinder(void);

/* Whether a search has ever looked into the table of an object that has been removed since. */
bool jts_os_unwinder_has_searched(const jts_unwinder_object *object);

#endif
