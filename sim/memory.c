/* Guest memory is host memory at the same address, below 2 GiB so that any guest can name it. */
#include "sim/sim.h"

#include "base/error.h"
#include "os/system.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Code has a zone of its own, so that branches reach. */
enum { CODE_ZONE = 0x10000000, DATA_ZONE = 0x30000000, ZONES_END = 0x7f000000 };

/* Unicorn's time to add a mapping grows with the square of their number, and on ARM it aborts the
 * process at 1,024. */
enum { MOST_MAPPINGS = 500 };

jts_status jts_sim_check_room(const jts_machine *machine)
{
    if (((const jts_sim *)machine)->data.count + machine->heap.regions.count < MOST_MAPPINGS)
        return JTS_OK;
    return JTS_FAIL(JTS_ERR_LIMIT,
                    "a simulator holds at most %d pieces of data and regions of code; allocate "
                    "fewer and larger ones",
                    MOST_MAPPINGS);
}

static void *map_low(jts_addr from, size_t size, size_t gap)
{
    const size_t stride = JTS_MAX(size + gap, (size_t)JTS_HEAP_REGION_BYTES);
    for (jts_addr at = from; size < ZONES_END && at + size <= ZONES_END; at += stride) {
        void *memory = mmap(jts_pointer(at), size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED || memory == jts_pointer(at))
            return memory == MAP_FAILED ? NULL : memory;
        munmap(memory, size);
    }
    errno = ENOMEM;
    return NULL;
}

static void *share_with_guest(const jts_sim *sim, void *memory, size_t size, uint32_t access)
{
    if (memory && uc_mem_map_ptr(sim->engine, jts_address(memory), size, access, memory)) {
        jts_os_unmap(memory, size);
        errno = ENOMEM;
        return NULL;
    }
    return memory;
}

jts_addr jts_sim_map_code(jts_machine *machine, size_t size, jts_addr near)
{
    /* The instruction hook covers only what lies above the trampolines. */
    const jts_addr lowest = machine->host_return ? machine->host_return : CODE_ZONE;
    const jts_addr from =
        near > lowest && near < ZONES_END ? jts_align_up(near, JTS_HEAP_REGION_BYTES) : lowest;
    return jts_address(share_with_guest((jts_sim *)machine, map_low(from, size, 0), size,
                                        UC_PROT_READ | UC_PROT_EXEC));
}

void jts_sim_flush_code(jts_machine *machine, jts_addr address, size_t size)
{
    uc_ctl_remove_cache(((jts_sim *)machine)->engine, address, address + size);
}

jts_status jts_sim_write_code(jts_machine *machine, const jts_code_region *region, jts_addr address,
                              const void *bytes, size_t size)
{
    (void)region;
    memmove(jts_pointer(address), bytes, size);
    jts_sim_flush_code(machine, address, size);
    return JTS_OK;
}

static void unmap_data(const jts_sim *sim, jts_sim_range range)
{
    uc_mem_unmap(sim->engine, range.start, range.size);
    jts_os_unmap(jts_pointer(range.start), range.size);
}

void *jts_sim_alloc_data(jts_machine *machine, size_t size)
{
    jts_sim *sim = (jts_sim *)machine;
    if (size > ZONES_END)
        return NULL;
    /* A page is left out after each piece, so that a guest that overruns one faults. */
    const size_t gap = jts_os_page_size();
    size = (size_t)jts_align_up(size, gap);
    void *memory = sim->data_end ? map_low(sim->data_end + gap, size, gap) : NULL;
    memory = memory ? memory : map_low(DATA_ZONE, size, gap);
    memory = share_with_guest(sim, memory, size, UC_PROT_READ | UC_PROT_WRITE);
    const jts_sim_range range = {jts_address(memory), size};
    sim->data_end = memory ? range.start + size : 0;
    if (!memory || JTS_ARRAY_PUSH(&sim->data, range))
        return memory;
    unmap_data(sim, range);
    return NULL;
}

void jts_sim_free_data(jts_machine *machine, void *memory, size_t size)
{
    (void)size;
    jts_sim *sim = (jts_sim *)machine;
    for (size_t i = sim->data.count; i--;) {
        const jts_sim_range range = sim->data.items[i];
        if (range.start == jts_address(memory)) {
            unmap_data(sim, range);
            sim->data.items[i] = sim->data.items[--sim->data.count];
            return;
        }
    }
}

bool jts_sim_is_data(const jts_sim *sim, jts_addr address, size_t size)
{
    for (size_t i = 0; i < sim->data.count; i++) {
        const jts_sim_range *range = &sim->data.items[i];
        if (address - range->start <= range->size && size <= range->start + range->size - address)
            return true;
    }
    return false;
}

bool jts_sim_is_code(const jts_sim *sim, jts_addr address)
{
    const jts_code_heap *heap = &sim->machine.heap;
    for (size_t i = 0; i < heap->regions.count; i++)
        if (address - heap->regions.items[i].start < heap->regions.items[i].size)
            return true;
    return false;
}

void jts_sim_unmap_all(jts_sim *sim)
{
    jts_code_heap *heap = &sim->machine.heap;
    for (size_t i = 0; i < heap->regions.count; i++)
        jts_os_unmap(jts_pointer(heap->regions.items[i].start), heap->regions.items[i].size);
    jts_heap_destroy(heap);
    for (size_t i = 0; i < sim->data.count; i++)
        jts_os_unmap(jts_pointer(sim->data.items[i].start), sim->data.items[i].size);
    free(sim->data.items);
}
