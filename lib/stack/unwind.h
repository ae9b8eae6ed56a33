/* The unwind data that all the functions with one description share. */
#ifndef JTS_STACK_UNWIND_H
#define JTS_STACK_UNWIND_H

#include <jitscope/code.h>

/* Steps that count from the end of the code lie at another offset in each function. So one FDE
 * leaves them out, and one for the least size that they fit is laid against the function's end. */
typedef struct jts_shared_fdes {
    struct jts_unwind_entry *body; /* NULL where the unwinder does not ask for FDEs */
    struct jts_unwind_entry *tail;
    uint32_t tail_bytes; /* at the end of the code, which `tail` is for */
} jts_shared_fdes;

/* Under the registry's lock. `frame` is plain steps that need `least_size` bytes after the site.
 * Fills zeroed FDEs, which must be freed even if it fails. */
jts_status jts_shared_fdes_make(jts_runtime *runtime, jts_site site, const jts_frame *frame,
                                uint64_t least_size, jts_shared_fdes *fdes);
void jts_shared_fdes_free(jts_shared_fdes *fdes);

#endif
