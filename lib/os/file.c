#include "os/file.h"

#include "base/error.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_NUMBERED_FILES = 100000 };

jts_status jts_file_create(const char *path, int *fd)
{
    *fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return *fd < 0 ? JTS_FAIL_SYSTEM("cannot create %s", path) : JTS_OK;
}

jts_status jts_file_create_numbered(const char *directory, const char *extension, int *fd,
                                    char **path)
{
    for (unsigned number = 1;; number++) {
        char suffix[16] = "";
        if (number > 1)
            (void)snprintf(suffix, sizeof suffix, "-%u", number);
        char *name;
        if (asprintf(&name, "%s/jitscope-%u%s.%s", directory, jts_os_process_id(), suffix,
                     extension) < 0)
            return JTS_FAIL_MEMORY();
        const jts_status status = jts_file_create(name, fd);
        if (status == JTS_OK) {
            *path = name;
            return JTS_OK;
        }
        const bool taken = errno == EEXIST;
        free(name);
        if (!taken || number == MOST_NUMBERED_FILES)
            return status;
    }
}

static bool write_all(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes; size;) {
        const ssize_t written = write(fd, at, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            at += written;
            size -= (size_t)written;
        }
    }
    return true;
}

void jts_size_guard_raise(jts_size_guard *guard)
{
    sigemptyset(&guard->too_big);
    sigaddset(&guard->too_big, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &guard->too_big, &guard->before);
}

bool jts_size_guard_lower(const jts_size_guard *guard, int error)
{
    if (error == EFBIG)
        sigtimedwait(&guard->too_big, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &guard->before, NULL);
    if (error)
        errno = error;
    return !error;
}

bool jts_file_write(int fd, const void *bytes, size_t size)
{
    jts_size_guard guard;
    jts_size_guard_raise(&guard);
    return jts_size_guard_lower(&guard, write_all(fd, bytes, size) ? 0 : errno);
}

void *jts_file_map_new(int fd, uint64_t offset, size_t size)
{
    jts_size_guard guard;
    jts_size_guard_raise(&guard);
    int error;
    do
        error = posix_fallocate(fd, (off_t)offset, (off_t)size);
    while (error == EINTR);
    if (!jts_size_guard_lower(&guard, error))
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    (void)madvise(memory, size, MADV_POPULATE_WRITE); /* cheaper than a fault for each page */
    return memory;
}

void jts_file_close(int fd)
{
    close(fd);
}

jts_status jts_file_absolute(const char *path, char **absolute)
{
    /* A working directory that has been deleted fails later, and only if a file is wanted. */
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (path[0] != '/' && !here && errno == ENOMEM)
        return JTS_FAIL_MEMORY();
    const bool joined = here && path[0];
    const int length = asprintf(absolute, "%s%s%s", here ? here : "", joined ? "/" : "",
                                here || path[0] ? path : ".");
    free(here);
    if (length < 0) {
        *absolute = NULL;
        return JTS_FAIL_MEMORY();
    }
    return JTS_OK;
}
