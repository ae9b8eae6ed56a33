#include "machine/heap.h"

#include "base/error.h"
#include "base/util.h"
#include "machine/machine.h"

#include <stdlib.h>

enum { HEAP_GRAIN = 16, HEAP_LARGEST_BYTES = 1 << 30 };

/* Four classes to each doubling, so a piece wastes at most a fifth of itself. */
static unsigned heap_class(size_t *size)
{
    size_t grains = (*size + HEAP_GRAIN - 1) / HEAP_GRAIN;
    unsigned halvings = 0;
    for (; grains >= 8; halvings++)
        grains = (grains + 1) / 2;
    *size = (grains << halvings) * HEAP_GRAIN;
    return halvings * 4 + (unsigned)grains;
}

static bool heap_is_near(jts_addr address, size_t size, jts_addr near)
{
    return !near || (address + size <= near + JTS_NEAR_BYTES && near <= address + JTS_NEAR_BYTES);
}

static jts_code_region *heap_region_with_room(jts_code_heap *heap, size_t size, jts_addr near)
{
    for (size_t i = heap->regions.count; i--;) {
        jts_code_region *region = &heap->regions.items[i];
        if (size <= region->size - region->used &&
            heap_is_near(region->start + region->used, size, near))
            return region;
    }
    return NULL;
}

jts_status jts_heap_alloc(jts_code_heap *heap, jts_machine *machine, size_t size, jts_addr near,
                          jts_addr *address)
{
    if (size > HEAP_LARGEST_BYTES)
        return JTS_FAIL(JTS_ERR_LIMIT, "%zu bytes of code is over the limit of 1 GiB", size);
    __typeof__(heap->freed[0]) *freed = &heap->freed[heap_class(&size)];
    if (freed->count && heap_is_near(freed->items[freed->count - 1], size, near)) {
        *address = freed->items[--freed->count];
        return JTS_OK;
    }

    jts_code_region *region = heap_region_with_room(heap, size, near);
    if (!region) {
        if (machine->ops->check_room)
            JTS_TRY(machine->ops->check_room(machine));
        if (!JTS_ARRAY_RESERVE(&heap->regions, heap->regions.count + 1))
            return JTS_FAIL_MEMORY();
        const size_t region_size = (size_t)jts_align_up(size, JTS_HEAP_REGION_BYTES);
        const jts_addr start = heap->map(machine, region_size, near);
        if (!start)
            return JTS_FAIL_SYSTEM("cannot map %zu bytes for code", region_size);
        region = &heap->regions.items[heap->regions.count++];
        *region = (jts_code_region){.start = start, .size = region_size};
    }
    *address = region->start + region->used;
    region->used += size;
    return JTS_OK;
}

void jts_heap_free(jts_code_heap *heap, jts_addr address, size_t size)
{
    if (!jts_heap_region(heap, address, size))
        return;
    __typeof__(heap->freed[0]) *freed = &heap->freed[heap_class(&size)];
    (void)JTS_ARRAY_PUSH(freed, address); /* with no memory, the piece is not used again */
}

const jts_code_region *jts_heap_region(const jts_code_heap *heap, jts_addr address, size_t size)
{
    for (size_t i = heap->regions.count; i--;) {
        const jts_code_region *region = &heap->regions.items[i];
        const jts_addr offset = address - region->start;
        if (offset < region->used && size <= region->used - offset)
            return region;
    }
    return NULL;
}

void jts_heap_destroy(jts_code_heap *heap)
{
    free(heap->regions.items);
    for (size_t i = 0; i < JTS_HEAP_CLASSES; i++)
        free(heap->freed[i].items);
}
