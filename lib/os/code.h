/* Pages that hold code. They are private and anonymous, which is what perf's map files, GDB's
 * breakpoints and fork all need, and they are never writable. */
#ifndef JTS_OS_CODE_H
#define JTS_OS_CODE_H

#include <jitscope/base.h>

/* Within `reach` of `near` if that is nonzero and such a place is free. 0 if it cannot map. */
jts_addr jts_os_map_code(size_t size, jts_addr near, size_t reach);

/* Swaps the pages at `start` for a copy that has `bytes` at `offset`. Threads that are running in
 * them see one version or the other. */
jts_status jts_os_replace_code(jts_addr start, size_t span, size_t offset, const void *bytes,
                               size_t size);

void jts_os_flush_code(jts_addr address, size_t size);

#endif
