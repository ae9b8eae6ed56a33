#include "os/append.h"

#include "base/error.h"
#include "base/util.h"
#include "os/file.h"
#include "os/identity.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { APPEND_EARLY_WRITES = 8 };

static jts_status append_make_private(const char *path, jts_append_file *file, bool *empty)
{
    const int fd = file->fd;
    struct stat about;
    if (fstat(fd, &about) != 0 || !jts_file_identity(fd, &file->identity))
        return JTS_FAIL_SYSTEM("cannot examine %s", path);
    if (!S_ISREG(about.st_mode) || about.st_nlink > 1 || about.st_uid != geteuid())
        return JTS_FAIL(JTS_ERR_SYSTEM, "%s is a link, or not a plain file of this user's", path);
    if (about.st_mode & (S_IRWXG | S_IRWXO) && fchmod(fd, S_IRUSR | S_IWUSR) != 0)
        return JTS_FAIL_SYSTEM("cannot make %s private", path);
    *empty = about.st_size == 0;
    return JTS_OK;
}

jts_status jts_append_open(const char *path, jts_append_file *file, bool *empty)
{
    *file = (jts_append_file){.early_writes = APPEND_EARLY_WRITES};
    file->fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (file->fd < 0)
        return errno == ELOOP ? JTS_FAIL(JTS_ERR_SYSTEM, "will not write to the symlink %s", path)
                              : JTS_FAIL_SYSTEM("cannot open %s", path);
    const jts_status status = append_make_private(path, file, empty);
    if (status != JTS_OK)
        close(file->fd);
    return status;
}

/* A daemon closes every descriptor, and the number may then become that of a file of its own. */
static void append_check_descriptor(jts_append_file *file)
{
    uint64_t identity;
    if (jts_file_identity(file->fd, &identity) ? identity != file->identity : errno == EBADF)
        file->fd = -1;
}

void jts_append_close(jts_append_file *file)
{
    append_check_descriptor(file);
    if (file->fd >= 0)
        close(file->fd);
}

static double timespec_seconds(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* On the clock of file times; 0 if it is not known. */
static double process_start_seconds(void)
{
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    char text[1024] = "";
    const int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *field = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    struct timespec now;
    struct timespec since_boot;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    return timespec_seconds(now) - timespec_seconds(since_boot) +
           (double)strtoull(field, NULL, 10) / (double)sysconf(_SC_CLK_TCK);
}

void jts_append_remove_stale(const char *path)
{
    const double file_time_lag = 0.02;
    struct stat about;
    if (lstat(path, &about) == 0 && S_ISREG(about.st_mode) &&
        timespec_seconds(about.st_mtim) + file_time_lag < process_start_seconds())
        unlink(path);
}

static jts_status append_claim_in(const char *directory, const char *name, char **path)
{
    char *joined;
    if (asprintf(&joined, "%s/%s", directory, name) < 0) {
        errno = ENOMEM;
        return JTS_FAIL_MEMORY();
    }
    int fd;
    const jts_status status = jts_file_create(joined, &fd);
    if (status != JTS_OK) {
        free(joined);
        return status;
    }
    close(fd);
    *path = joined;
    return JTS_OK;
}

jts_status jts_append_claim(const char *directory, const char *name, char **path)
{
    jts_status status = append_claim_in(directory, name, path);
    if (status == JTS_OK || errno != EEXIST)
        return status;
    char *folder;
    if (asprintf(&folder, "%s/jitscope-%u-XXXXXX", directory, jts_os_process_id()) < 0)
        return JTS_FAIL_MEMORY();
    status = mkdtemp(folder) ? append_claim_in(folder, name, path)
                             : JTS_FAIL_SYSTEM("cannot create %s", folder);
    free(folder);
    return status;
}

uint64_t jts_append_identity(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0 ? about.st_ino : 0;
}

static void append_take_back(int fd, size_t size)
{
    const int cause = errno;
    const off_t end = lseek(fd, 0, SEEK_CUR);
    const bool torn = size && (end < 0 || ftruncate(fd, end - (off_t)size) != 0);
    errno = torn ? errno : cause;
}

/* libc's wrappers would let the thread be cancelled with the registry's lock held. */
static inline long append_write(int fd, const struct iovec *pieces, size_t count)
{
    return count == 1 ? syscall(SYS_write, fd, pieces->iov_base, pieces->iov_len)
                      : syscall(SYS_writev, fd, pieces, count);
}

/* Where a write stops short it takes one piece at a time, to find the one that cannot be read. */
jts_appended jts_append_finish(int fd, const struct iovec *piece, size_t count, size_t done,
                               size_t size)
{
    static const char zeros[4096];
    jts_appended outcome = JTS_APPENDED_ALL;
    jts_size_guard guard;
    jts_size_guard_raise(&guard);
    long written = done ? 0 : append_write(fd, piece, count);
    if (written < 0 && errno == EFBIG)
        outcome = JTS_APPENDED_NOTHING;
    done += (size_t)JTS_MAX(written, 0);
    for (size_t offset = done; done < size && outcome;) {
        for (; offset >= piece->iov_len; piece++)
            offset -= piece->iov_len;
        struct iovec rest = {(char *)piece->iov_base + offset, piece->iov_len - offset};
        written = append_write(fd, &rest, 1);
        if (written < 0 && errno == EFAULT) {
            outcome = JTS_APPENDED_WITH_ZEROS;
            rest = (struct iovec){(void *)zeros, JTS_MIN(rest.iov_len, sizeof zeros)};
            written = append_write(fd, &rest, 1);
        }
        if (written < 0 && errno != EINTR)
            outcome = JTS_APPENDED_NOTHING;
        offset += (size_t)JTS_MAX(written, 0);
        done += (size_t)JTS_MAX(written, 0);
    }
    if (!jts_size_guard_lower(&guard, outcome ? 0 : errno))
        append_take_back(fd, done);
    return outcome;
}

/* The host may set a size limit or close the descriptor at any time. To ask, or to raise the guard,
 * would add half to each write, so a stream of writes asks once in each tick of the kernel's clock.
 * Not inline, so that the write can be a tail call. */
__attribute__((noinline)) static void append_keep_up(jts_append_file *file)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (file->early_writes)
        file->early_writes--;
    else if (now.tv_nsec == file->asked.tv_nsec && now.tv_sec == file->asked.tv_sec)
        return;
    struct rlimit limit;
    file->limited = getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
    file->asked = now;
    append_check_descriptor(file);
}

long jts_append_begin(jts_append_file *file, const struct iovec *pieces, size_t count)
{
    append_keep_up(file);
    return file->limited ? 0 : append_write(file->fd, pieces, count);
}

jts_status jts_append_announce(int fd, const char *path, void **page)
{
    void *mapped = mmap(NULL, jts_os_page_size(), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED)
        return JTS_FAIL_SYSTEM("cannot map %s as executable, as perf needs", path);
    *page = mapped;
    return JTS_OK;
}
