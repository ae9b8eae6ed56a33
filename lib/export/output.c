#include "export/output.h"

#include "base/error.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct output_job {
    const char *path;
    jts_output_writer write;
    void *user;
} output_job;

/* Takes over `fd`, which may be the -1 of a failed call. */
static jts_status write_descriptor(const output_job *job, int fd)
{
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (!stream) {
        const jts_status status = JTS_FAIL_SYSTEM("cannot write %s", job->path);
        if (fd >= 0)
            close(fd);
        return status;
    }
    jts_status status = job->write(stream, job->user);
    if (status == JTS_OK && (fflush(stream) != 0 || ferror(stream)))
        status = JTS_FAIL_SYSTEM("cannot write %s", job->path);
    if (fclose(stream) != 0 && status == JTS_OK)
        status = JTS_FAIL_SYSTEM("cannot write %s", job->path);
    return status;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Unlike realpath, it also follows a link to a file that does not exist yet. */
static bool follow_links(const char *path, char target[PATH_MAX])
{
    enum { MOST_LINKS = 40 };
    char link[PATH_MAX];
    int kept = 0;
    for (int links = 0; links < MOST_LINKS; links++) {
        if (snprintf(target + kept, (size_t)(PATH_MAX - kept), "%s", path) >= PATH_MAX - kept) {
            errno = ENAMETOOLONG;
            return false;
        }
        const ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0)
            return true;
        link[length] = '\0';
        kept = link[0] == '/' ? 0 : folder_length(target);
        path = link;
    }
    errno = ELOOP;
    return false;
}

static jts_status replace_file(const output_job *job, const struct stat *existing)
{
    char target[PATH_MAX];
    if (!follow_links(job->path, target) || (existing && access(target, W_OK) != 0))
        return JTS_FAIL_SYSTEM("cannot write %s", job->path);
    char *temporary;
    if (asprintf(&temporary, "%.*s.jitscope-%u-%llx.part", folder_length(target), target,
                 jts_os_thread_id(), (unsigned long long)jts_os_now_ns()) < 0)
        return JTS_FAIL_MEMORY();
    const mode_t mode = existing ? existing->st_mode & 0777 : 0666;
    const int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0 && existing)
        (void)fchmod(fd, mode); /* undoes the umask, where the file system has modes */
    jts_status status = write_descriptor(job, fd);
    if (status == JTS_OK && rename(temporary, target) != 0)
        status = JTS_FAIL_SYSTEM("cannot write %s", job->path);
    if (status != JTS_OK && fd >= 0)
        unlink(temporary);
    free(temporary);
    return status;
}

/* The descriptor that a name such as /dev/stdout stands for, or -1. Opening the name again would
 * lose the descriptor's offset, and replacing its file would cut off whoever redirected it. */
static int named_descriptor(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        const size_t length = strlen(folders[i]);
        char *end;
        if (strncmp(path, folders[i], length) != 0 || !path[length])
            continue;
        const long fd = strtol(path + length, &end, 10);
        if (!*end && fd <= INT_MAX)
            return (int)fd;
    }
    return -1;
}

static jts_status write_path(const output_job *job)
{
    const int fd = named_descriptor(job->path);
    if (fd == STDOUT_FILENO)
        (void)fflush(stdout);
    if (fd >= 0)
        return write_descriptor(job, fcntl(fd, F_DUPFD_CLOEXEC, 0));
    struct stat existing;
    if (stat(job->path, &existing) != 0)
        return replace_file(job, NULL);
    if (S_ISREG(existing.st_mode))
        return replace_file(job, &existing);
    return write_descriptor(job, open(job->path, O_WRONLY | O_NOCTTY | O_CLOEXEC));
}

/* A closed pipe or a file size limit must be an error, and not the end of the host. */
jts_status jts_output_write(const char *path, jts_output_writer write, void *user)
{
    static const int fatal[] = {SIGPIPE, SIGXFSZ};
    sigset_t before;
    sigset_t held;
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (!sigismember(&before, fatal[i]))
            sigaddset(&held, fatal[i]);
    pthread_sigmask(SIG_BLOCK, &held, NULL);
    const jts_status status = write_path(&(output_job){path, write, user});
    while (status != JTS_OK && sigtimedwait(&held, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}
