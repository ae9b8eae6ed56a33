/* Hands out pieces of a machine's code regions. It keeps its books outside them, since they are
 * not writable, and does no locking. */
#ifndef JTS_MACHINE_HEAP_H
#define JTS_MACHINE_HEAP_H

#include "base/array.h"

enum { JTS_HEAP_REGION_BYTES = 1 << 20, JTS_HEAP_CLASSES = 104 };

typedef struct jts_code_region {
    jts_addr start;
    size_t size; /* a multiple of JTS_HEAP_REGION_BYTES */
    size_t used;
} jts_code_region;

typedef struct jts_code_heap {
    /* A new region, within JTS_NEAR_BYTES of `near` if that is nonzero and possible. 0 if none. */
    jts_addr (*map)(jts_machine *machine, size_t size, jts_addr near);
    JTS_ARRAY(jts_code_region) regions;
    JTS_ARRAY(jts_addr) freed[JTS_HEAP_CLASSES]; /* by size */
} jts_code_heap;

jts_status jts_heap_alloc(jts_code_heap *heap, jts_machine *machine, size_t size, jts_addr near,
                          jts_addr *address);
void jts_heap_free(jts_code_heap *heap, jts_addr address, size_t size);

/* The region that has handed out all of the range, or NULL. */
const jts_code_region *jts_heap_region(const jts_code_heap *heap, jts_addr address, size_t size);

/* The regions themselves are the machine's to unmap. */
void jts_heap_destroy(jts_code_heap *heap);

#endif
