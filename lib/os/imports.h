/* The slots through which a library calls functions by name. */
#ifndef JTS_OS_IMPORTS_H
#define JTS_OS_IMPORTS_H

#include <stdatomic.h>

/* The slot through which `library`, from dlopen, calls `name`. NULL if there is none, if it is
 * read-only, or if the loader has not bound it. */
_Atomic(void *) *jts_os_import_slot(void *library, const char *name);

/* From now on dlclose leaves the module that holds jitscope loaded. */
void jts_os_stay_loaded(void);

#endif
