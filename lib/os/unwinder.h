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

/* The FDE for an address that no module and no other JIT has one for, or NULL. Its rows count from
 * *start, whatever address it holds. Signal-safe. */
typedef const void *(*jts_fde_finder)(uintptr_t pc, uintptr_t *start);

typedef struct jts_unwinder {
    bool asks; /* libgcc_s calls the finder */
    /* NULL if the process has no unwinder besides one that asks. */
    void (*add_fde)(void *fde);
    void (*remove_fde)(void *fde);
    /* Set only where what is registered goes on a linear list, as in libgcc up to version 12. A
     * table is a list of .eh_frame sections that ends in NULL. */
    void (*add_table)(void *table, jts_unwinder_object *object);
    void *(*remove_table)(const void *table);
} jts_unwinder;

/* Once in a process. */
jts_unwinder jts_os_unwinder(jts_fde_finder finder);

/* Another thread's very first exception may have been binding the search while we took it over.
 * This undoes that, and costs one load otherwise. Only for an unwinder that asks. */
void jts_os_unwinder_keep_asking(void);

/* For a personality routine to read the frame that it is called for. All are NULL, or none. */
typedef struct jts_unwinder_context {
    uintptr_t (*pc)(void *context, int *interrupted);
    uintptr_t (*cfa)(void *context); /* of the frame that this one called */
    uintptr_t (*reg)(void *context, int reg);
} jts_unwinder_context;

jts_unwinder_context jts_os_unwinder_context(void);

/* Whether a search has ever looked into the table of an object that has been removed since. */
bool jts_os_unwinder_has_searched(const jts_unwinder_object *object);

#endif
