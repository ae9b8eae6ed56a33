/* The unwind data of the loaded modules, in a form that a signal handler can read even while one
 * of them is being unloaded. */
#ifndef JTS_STACK_NATIVE_H
#define JTS_STACK_NATIVE_H

#include "stack/row.h"

#include <stdatomic.h>

/* A zeroed one knows no module. */
typedef struct jts_native {
    _Atomic(struct jts_module_list *) current;
    atomic_uint version; /* changes after `current` does */
    atomic_uint readers;
    struct jts_module_list *retired; /* freed once there are no readers */
} jts_native;

/* One caller at a time. */
jts_status jts_native_update(jts_native *native, const jts_arch *arch);
void jts_native_free(jts_native *native);

/* *function is the start of the function that holds `pc`. Signal-safe. */
bool jts_native_find(jts_native *native, const jts_arch *arch, jts_addr pc, jts_row *row,
                     jts_addr *function);

#endif
