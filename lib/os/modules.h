/* The program and the libraries that are loaded. */
#ifndef JTS_OS_MODULES_H
#define JTS_OS_MODULES_H

#include <jitscope/base.h>

typedef struct jts_os_range {
    jts_addr start;
    jts_addr end;
} jts_os_range;

typedef struct jts_os_module {
    const char *path; /* absolute, or a bare name for the vDSO */
    jts_addr start;   /* where file offset 0 is mapped */
    jts_addr end;
    jts_addr code_end; /* of its last executable segment */
    jts_addr bias;     /* added to the addresses in the file */
    bool permanent;    /* dlclose cannot unload it */
    /* Each is empty if the module has none. */
    jts_os_range eh_frame_hdr;
    jts_os_range arm_exidx;
    jts_os_range unwind_segment; /* the loaded segment that holds either */
} jts_os_module;

/* Its low half changes when a module is loaded, and its high half when one is unloaded. Not
 * signal-safe. */
uint64_t jts_os_modules_version(void);

/* Visits each module, the program first, until one visit fails. The loader's lock is held, so the
 * module stays mapped during its visit, which must not load or unload any. Not signal-safe. */
typedef jts_status (*jts_os_module_visitor)(const jts_os_module *module, void *user);
jts_status jts_os_modules_each(jts_os_module_visitor visit, void *user);

/* Whether `pc` is in the routine that starts the program. Signal-safe. */
bool jts_os_is_first_frame(jts_addr pc);

#endif
