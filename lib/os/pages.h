#ifndef JTS_OS_PAGES_H
#define JTS_OS_PAGES_H

enum { JTS_HUGE_PAGE_BYTES = 2 << 20 };

/* As jts_os_map, of JTS_HUGE_PAGE_BYTES, and in one page if the kernel has one to spare. */
void *jts_os_map_huge(void);

#endif
