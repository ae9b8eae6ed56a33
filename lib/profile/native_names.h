/* Names this process's native frames: by function, or else by module. A zeroed one is empty. */
#ifndef JTS_PROFILE_NATIVE_NAMES_H
#define JTS_PROFILE_NATIVE_NAMES_H

#include "profile/code_map.h"
#include "sample/stream.h"

typedef struct jts_native_names {
    jts_code_map modules;
    jts_code_map functions;                    /* those that a frame has met */
    JTS_ARRAY(struct jts_native_table) tables; /* of the modules that a frame has met */
} jts_native_names;

/* Replaces what was known of its range. False if memory is out. */
bool jts_native_names_add(jts_native_names *natives, const jts_library *library);

/* NULL outside every module. Valid until the next jts_native_names_add. */
jts_code_entry *jts_native_names_find(jts_native_names *natives, jts_addr address);

void jts_native_names_free(jts_native_names *natives);

#endif
