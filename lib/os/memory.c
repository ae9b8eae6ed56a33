#include "os/memory.h"

#include "base/util.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

JTS_UNSANITIZED void jts_os_copy(void *to, jts_addr from, size_t size)
{
    /* Volatile, or the loop would become a memcpy, which sanitizers intercept. */
    typedef uintptr_t loose_word __attribute__((aligned(1), may_alias));
    const volatile uint8_t *source = jts_pointer(from);
    uint8_t *target = to;
    size_t done = 0;
    for (; done + sizeof(loose_word) <= size; done += sizeof(loose_word))
        *(loose_word *)(target + done) = *(const volatile loose_word *)(source + done);
    for (; done < size; done++)
        target[done] = source[done];
}

/* The kernel reads the signal set before it refuses the unknown request. */
static bool page_is_readable(jts_addr address)
{
    enum { KERNEL_SIGSET_BYTES = 8 };
    const uintptr_t aligned = (uintptr_t)address & ~(uintptr_t)(KERNEL_SIGSET_BYTES - 1);
    return aligned && syscall(SYS_rt_sigprocmask, -1, aligned, NULL, KERNEL_SIGSET_BYTES) < 0 &&
           errno == EINVAL;
}

JTS_UNSANITIZED bool jts_os_try_copy(void *to, jts_addr from, size_t size)
{
    if (from > UINTPTR_MAX - size)
        return false;
    const int saved_errno = errno;
    const struct iovec local = {to, size};
    const struct iovec remote = {jts_pointer(from), size};
    const long result = syscall(SYS_process_vm_readv, getpid(), &local, 1L, &remote, 1L, 0L);
    bool copied = result == (long)size;
    /* qemu-user and some sandboxes refuse that call. */
    if (result < 0 && errno != EFAULT) {
        copied = page_is_readable(from) && page_is_readable(from + size - 1);
        if (copied)
            jts_os_copy(to, from, size);
    }
    errno = saved_errno;
    return copied;
}

bool jts_os_stack_bounds(jts_addr *low, jts_addr *high)
{
    /* With no stack limit, the main thread is said to own all that lies between it and the heap. */
    enum { MOST_STACK_BYTES = 128 << 20 };
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes))
        return false;
    void *base;
    size_t size;
    const bool known = !pthread_attr_getstack(&attributes, &base, &size);
    pthread_attr_destroy(&attributes);
    if (known) {
        *high = jts_address(base) + size;
        *low = *high - JTS_MIN(size, (size_t)MOST_STACK_BYTES);
    }
    return known;
}
