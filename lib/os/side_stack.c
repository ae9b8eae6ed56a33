#include "os/side_stack.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

void jts_os_discard(void *memory, size_t size)
{
    const int saved = errno;
    madvise(memory, size, MADV_DONTNEED);
    errno = saved;
}

jts_addr jts_os_signal_stack(void)
{
    stack_t stack = {0};
    sigaltstack(NULL, &stack);
    return stack.ss_flags & SS_ONSTACK ? (uintptr_t)stack.ss_sp : 0;
}
