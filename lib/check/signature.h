/* Random C signatures, with values to pass and return. */
#ifndef JTS_CHECK_SIGNATURE_H
#define JTS_CHECK_SIGNATURE_H

#include "check/rig.h"

#include <ffi.h>

enum { JTS_DRAWN_MAX_ARGS = 24, JTS_DRAWN_MAX_FIELDS = 5 };

typedef enum jts_drawn_kind {
    JTS_DRAWN_SCALAR,
    JTS_DRAWN_STRUCT,
    JTS_DRAWN_VARIADIC
} jts_drawn_kind;

typedef union jts_drawn_bytes {
    uint8_t bytes[JTS_DRAWN_MAX_FIELDS * 8];
    max_align_t alignment;
} jts_drawn_bytes;

typedef struct jts_drawn_value {
    char letters[JTS_DRAWN_MAX_FIELDS + 1]; /* as in jts_machine_bind; one for a scalar */
    bool is_struct;
    ffi_type structure;
    ffi_type *fields[JTS_DRAWN_MAX_FIELDS + 1];
    size_t offsets[JTS_DRAWN_MAX_FIELDS];
    ffi_type *type;
    jts_drawn_bytes sent, received;
} jts_drawn_value;

/* It points into itself, so it cannot be copied. */
typedef struct jts_drawn {
    unsigned count, fixed;
    jts_drawn_value result, args[JTS_DRAWN_MAX_ARGS];
    ffi_type *types[JTS_DRAWN_MAX_ARGS];
    ffi_cif cif;
    char text[JTS_DRAWN_MAX_ARGS * (JTS_DRAWN_MAX_FIELDS + 2) + 16]; /* as "d(i{ff}...l)" */
} jts_drawn;

void jts_drawn_draw(jts_rig *rig, jts_drawn_kind kind, jts_drawn *drawn);

/* The first field that did not arrive as it was sent. */
typedef struct jts_drawn_loss {
    unsigned argument; /* from 1; 0 is the result */
    unsigned field;
    uint64_t sent, received;
} jts_drawn_loss;

bool jts_drawn_find_loss(const jts_drawn *drawn, jts_drawn_loss *loss);

#endif
