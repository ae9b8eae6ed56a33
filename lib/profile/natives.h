/* Names this process's native frames: by function, or else by module. A zeroed one is empty. */
#ifndef JTS_PROFILE_NATIVES_H
#define JTS_PROFILE_NATIVES_H

#include "profile/code_map.h"
#include "sample/stream.h"

typedef struct jts_natives {
    jts_code_map modules;
    jts_code_map functions;                    /* those that a frame has met */
    JTS_ARRAY(struct jts_native_table) tables; /* of the modules that a frame has met */
} jts_natives;

/* Replaces what was known of its range. False if memory is out. */
bool jts_natives_add(jts_natives *natives, const jts_library *library);

/* NULL outside every module. Valid until the next jts_natives_add. */
jts_code_entry *jts_natives_find(jts_natives *natives, jts_addr address);

void jts_natives_free(jts_natives *natives);

#endif
