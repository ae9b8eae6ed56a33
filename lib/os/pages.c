#include "os/pages.h"

#include "base/util.h"
#include "os/system.h"

#include <sys/mman.h>

void *jts_os_map_huge(void)
{
    const size_t size = JTS_HUGE_PAGE_BYTES;
    char *twice = jts_os_map(2 * size);
    if (!twice)
        return NULL;
    const size_t before = (size_t)(jts_align_up(jts_address(twice), size) - jts_address(twice));
    if (before)
        munmap(twice, before);
    munmap(twice + before + size, size - before);
    madvise(twice + before, size, MADV_HUGEPAGE);
    return twice + before;
}
