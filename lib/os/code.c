#include "os/code.h"

#include "base/error.h"
#include "base/util.h"
#include "os/system.h"

#include <sys/mman.h>

static jts_addr map_code_at(jts_addr hint, size_t size)
{
    void *memory = mmap(jts_pointer(hint), size, PROT_READ | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? 0 : jts_address(memory);
}

jts_addr jts_os_map_code(size_t size, jts_addr near, size_t reach)
{
    const jts_addr base = near & ~(jts_addr)(jts_os_page_size() - 1);
    for (size_t distance = size; near && distance + size < reach; distance += size) {
        const jts_addr hints[] = {base - distance, base + distance};
        for (size_t i = 0; i < JTS_COUNT(hints); i++) {
            const jts_addr start = map_code_at(hints[i], size);
            if (start && start + size <= near + reach && near <= start + reach)
                return start;
            jts_os_unmap(jts_pointer(start), size);
        }
    }
    return map_code_at(0, size);
}

jts_status jts_os_replace_code(jts_addr start, size_t span, size_t offset, const void *bytes,
                               size_t size)
{
    char *copy =
        mmap(NULL, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy == MAP_FAILED)
        return JTS_FAIL_SYSTEM("cannot map pages to write code in");
    memcpy(copy, jts_pointer(start), span);
    memcpy(copy + offset, bytes, size);
    jts_os_flush_code(jts_address(copy), span);
    if (mprotect(copy, span, PROT_READ | PROT_EXEC) != 0 ||
        mremap(copy, span, span, MREMAP_MAYMOVE | MREMAP_FIXED, jts_pointer(start)) == MAP_FAILED) {
        const jts_status status = JTS_FAIL_SYSTEM("cannot put new code in place");
        jts_os_unmap(copy, span);
        return status;
    }
    jts_os_flush_code(start + offset, size);
    return JTS_OK;
}

void jts_os_flush_code(jts_addr address, size_t size)
{
    __builtin___clear_cache(jts_pointer(address), jts_pointer(address + size));
}
