#include "code/file_names.h"

#include "base/util.h"

#include <stdlib.h>

jts_file_name *jts_file_name_acquire(jts_map *names, const char *text)
{
    const size_t size = strlen(text) + 1;
    const uint64_t hash = jts_hash_bytes(text, size);
    jts_file_name *name = jts_pointer(jts_map_get(names, hash));
    if (!name || strcmp(name->text, text) != 0) {
        /* Of two names with one hash, the map keeps the newer. */
        name = malloc(sizeof *name + size);
        if (!name || !jts_map_put(names, hash, jts_address(name))) {
            free(name);
            return NULL;
        }
        *name = (jts_file_name){.hash = hash};
        memcpy(name->text, text, size);
    }
    name->users++;
    return name;
}

void jts_file_name_release(jts_map *names, jts_file_name *name)
{
    if (--name->users)
        return;
    if (jts_map_get(names, name->hash) == jts_address(name))
        jts_map_remove(names, name->hash);
    free(name);
}
