/* Reads rows from .eh_frame. Every read is checked, and all of this is signal-safe. */
#ifndef JTS_STACK_CFI_H
#define JTS_STACK_CFI_H

#include "stack/image.h"
#include "stack/row.h"

enum { JTS_CFI_MAX_KEPT = 2 };

/* One FDE being read. */
typedef struct jts_cfi {
    const jts_arch *arch;
    jts_reader program;
    jts_addr start; /* of the function */
    jts_addr end;
    jts_addr next; /* where the next row starts */
    jts_addr pc;   /* for expressions that depend on it */
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    bool failed;       /* something is malformed, or beyond what a row can hold */
    bool beyond_steps; /* the row may hold at `pc` alone, or leaves a vector register out */
    unsigned kept_count;
    jts_row row;
    jts_row kept[JTS_CFI_MAX_KEPT];
} jts_cfi;

/* False if there is no sound FDE at `address`. */
bool jts_cfi_open(jts_cfi *cfi, const jts_arch *arch, const jts_image *image, jts_addr address);

/* Brings the row up to `pc`. False if it cannot. */
bool jts_cfi_seek(jts_cfi *cfi, jts_addr pc);

/* The address of the .eh_frame that the image's .eh_frame_hdr indexes. */
jts_addr jts_cfi_section(const jts_arch *arch, const jts_image *image);

/* Looks `pc` up through the image's .eh_frame_hdr. *function is the start of its FDE. */
bool jts_cfi_find(const jts_arch *arch, const jts_image *image, jts_addr pc, jts_row *row,
                  jts_addr *function);

#endif
