#include "base/array.h"

#include "base/util.h"

#include <stdlib.h>

bool jts_array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    const size_t least = JTS_MAX(needed, (size_t)8);
    const size_t wanted = JTS_MAX(least, *capacity + *capacity / 2);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, wanted, item_size);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = wanted;
    return true;
}
