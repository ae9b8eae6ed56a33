#include "arch/x86/tls.h"

#ifdef __i386__
#include <asm/ldt.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

void jts_host_reclaim_tls(void)
{
#ifdef __i386__
    struct user_desc entry = {.limit = 0xfffff, .seg_32bit = 1, .limit_in_pages = 1, .useable = 1};
    __asm__("mov %%gs, %0; mov %%gs:0, %1" : "=r"(entry.entry_number), "=r"(entry.base_addr));
    entry.entry_number = (entry.entry_number & 0xffff) >> 3;
    syscall(SYS_set_thread_area, &entry);
#endif
}
