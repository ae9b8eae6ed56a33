/* CMakeLists.txt has the linker wrap each function that is wrapped here. */
#include "inject.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Thread_local unsigned countdown;
static const char *victim;
static atomic_long allocations, mapped_pages, timers, threads;

void inject_failure(unsigned nth)
{
    countdown = nth;
    victim = nth ? NULL : victim;
}

const char *inject_victim(void)
{
    return victim;
}

static bool fails(const char *name)
{
    if (!countdown || --countdown)
        return false;
    victim = name;
    errno = ENOMEM;
    return true;
}

holdings inject_holdings(void)
{
    holdings now = {allocations, mapped_pages, timers, threads, 0};
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        now.descriptors++;
    if (folder)
        closedir(folder);
    return now;
}

static long pages(size_t size)
{
    return (long)((size + 4095) / 4096);
}

/* `on_success` runs if the real call did not give `failure`. */
#define WRAP(name, type, failure, parameters, arguments, on_success)                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        type result = fails(#name) ? (failure) : __real_##name arguments;                          \
        if (result != (failure))                                                                   \
            (void)(on_success);                                                                    \
        return result;                                                                             \
    }

WRAP(malloc, void *, NULL, (size_t a), (a), allocations++)
WRAP(calloc, void *, NULL, (size_t a, size_t b), (a, b), allocations++)
WRAP(aligned_alloc, void *, NULL, (size_t a, size_t b), (a, b), allocations++)
WRAP(realloc, void *, NULL, (void *a, size_t b), (a, b), allocations += !a)
WRAP(reallocarray, void *, NULL, (void *a, size_t b, size_t c), (a, b, c), allocations += !a)
WRAP(strdup, char *, NULL, (const char *a), (a), allocations++)
WRAP(getcwd, char *, NULL, (char *a, size_t b), (a, b), allocations += !a)
WRAP(realpath, char *, NULL, (const char *a, char *b), (a, b), allocations += !b)
WRAP(mmap64, void *, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f),
     (a, b, c, d, e, f), mapped_pages += pages(b))
WRAP(mremap, void *, MAP_FAILED, (void *a, size_t b, size_t c, int d, void *e), (a, b, c, d, e),
     mapped_pages += (d & MREMAP_FIXED ? 0 : pages(c)) - pages(b))
WRAP(mprotect, int, -1, (void *a, size_t b, int c), (a, b, c), 0)
WRAP(open64, int, -1, (const char *a, int b, int c), (a, b, c), 0)
WRAP(fstat64, int, -1, (int a, void *b), (a, b), 0)
WRAP(fcntl64, int, -1, (int a, int b, long c), (a, b, c), 0)
WRAP(ioctl, int, -1, (int a, unsigned long b, long c), (a, b, c), 0)
WRAP(write, ssize_t, -1, (int a, const void *b, size_t c), (a, b, c), 0)
WRAP(posix_fallocate64, int, ENOSPC, (int a, off_t b, off_t c), (a, b, c), 0)
WRAP(timer_create, int, -1, (clockid_t a, void *b, void *c), (a, b, c), timers++)
WRAP(timer_settime, int, -1, (timer_t a, int b, const void *c, void *d), (a, b, c, d), 0)
WRAP(pthread_create, int, EAGAIN, (void *a, void *b, void *c, void *d), (a, b, c, d), threads++)
WRAP(pthread_getattr_np, int, ENOMEM, (pthread_t a, void *b), (a, b), 0)
WRAP(pthread_key_create, int, EAGAIN, (void *a, void *b), (a, b), 0)

int __real_sigaction(int, const void *, void *);
int __wrap_sigaction(int number, const void *action, void *old)
{
    return fails("sigaction") ? -1 : __real_sigaction(number, action, old);
}

/* Like the real one, it reads six arguments however many there are. */
long __real_syscall(long, ...);
__attribute__((no_sanitize_address)) long __wrap_syscall(long number, ...)
{
    va_list list;
    long args[6];
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    const bool may_fail =
        number == SYS_perf_event_open || number == SYS_write || number == SYS_writev;
    return may_fail && fails("syscall")
               ? -1
               : __real_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

int __wrap_asprintf(char **text, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    const int length = fails("asprintf") ? -1 : vasprintf(text, format, list);
    va_end(list);
    allocations += length >= 0;
    return length;
}

void __real_free(void *);
void __wrap_free(void *memory)
{
    allocations -= memory != NULL;
    __real_free(memory);
}

int __real_munmap(void *, size_t);
int __wrap_munmap(void *memory, size_t size)
{
    mapped_pages -= pages(size);
    return __real_munmap(memory, size);
}

int __real_timer_delete(timer_t);
int __wrap_timer_delete(timer_t timer)
{
    timers--;
    return __real_timer_delete(timer);
}

int __real_pthread_join(pthread_t, void **);
int __wrap_pthread_join(pthread_t thread, void **result)
{
    threads--;
    return __real_pthread_join(thread, result);
}
