#include "os/system.h"

#include "arch/x86/qemu.h"
#include "base/error.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

uint64_t jts_os_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint32_t jts_os_process_id(void)
{
    return (uint32_t)getpid();
}

uint32_t jts_os_thread_id(void)
{
    return (uint32_t)gettid();
}

size_t jts_os_page_size(void)
{
    return (size_t)getpagesize();
}

void *jts_os_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void jts_os_unmap(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

const char *jts_os_setting(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

jts_status jts_os_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, run, argument);
    jts_host_reclaim_tls();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        errno = error;
        return JTS_FAIL_SYSTEM("cannot start a thread");
    }
    return JTS_OK;
}
