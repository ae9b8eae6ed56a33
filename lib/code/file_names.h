/* One copy of each source file's name, for all the functions in that file. */
#ifndef JTS_CODE_FILE_NAMES_H
#define JTS_CODE_FILE_NAMES_H

#include "base/map.h"

typedef struct jts_file_name {
    size_t users;
    uint64_t hash;
    char text[];
} jts_file_name;

/* `names` is by hash. NULL if memory is out. */
jts_file_name *jts_file_name_acquire(jts_map *names, const char *text);
void jts_file_name_release(jts_map *names, jts_file_name *name);

#endif
