#include "os/file.h"

#include "base/error.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_NUMBERED_FILES = 100000 };

static atomic_bool file_size_is_limited;

jts_status jts_file_create(const char *path, int *fd)
{
    struct rlimit limit;
    file_size_is_limited = getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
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

bool jts_file_write(int fd, const void *bytes, size_t size)
{
    /* A write past RLIMIT_FSIZE raises SIGXFSZ, which would end the host. */
    sigset_t too_big;
    sigset_t before;
    sigemptyset(&too_big);
    sigaddset(&too_big, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_big, &before);
    const bool written = write_all(fd, bytes, size);
    const int cause = errno;
    if (!written && cause == EFBIG)
        sigtimedwait(&too_big, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return written;
}

bool jts_file_write_record(int fd, const void *bytes, size_t size)
{
    return atomic_load_explicit(&file_size_is_limited, memory_order_relaxed)
               ? jts_file_write(fd, bytes, size)
               : write_all(fd, bytes, size);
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
