/* Files that outside tools read, and that other JITs in the process may write too. */
#ifndef JTS_OS_APPEND_H
#define JTS_OS_APPEND_H

#include <jitscope/base.h>

#include <sys/uio.h>
#include <time.h>

enum { JTS_APPEND_MOST_PIECES = 1024 };

typedef struct jts_append_file {
    int fd; /* -1 once the host has closed it */
    uint64_t identity;
    bool limited; /* the process had a file size limit when last asked */
    struct timespec asked;
    unsigned early_writes; /* each of which asks: a daemon sets itself up just after its fork */
} jts_append_file;

typedef enum jts_appended {
    JTS_APPENDED_NOTHING, /* errno says why */
    JTS_APPENDED_ALL,
    JTS_APPENDED_WITH_ZEROS /* in place of memory that could not be read */
} jts_appended;

/* Opens or creates a file, and makes it private. It refuses a link of either kind, and anything but
 * a plain file of the user's own. */
jts_status jts_append_open(const char *path, jts_append_file *file, bool *empty);
void jts_append_close(jts_append_file *file);

/* Removes a plain file that nothing has written since this process began. */
void jts_append_remove_stale(const char *path);

/* Creates an empty DIRECTORY/NAME, or if that is taken, one in a new folder inside `directory`. The
 * caller frees *path. */
jts_status jts_append_claim(const char *directory, const char *name, char **path);

/* Tells apart the files that have had one name. 0 if none has it now. */
uint64_t jts_append_identity(const char *path);

/* The halves of jts_append. The first may write any part, and returns its size or -1. */
long jts_append_begin(jts_append_file *file, const struct iovec *pieces, size_t count);
jts_appended jts_append_finish(int fd, const struct iovec *piece, size_t count, size_t done,
                               size_t size);

/* Writes all of the pieces, or leaves the file as it was. Inline, because each return that is
 * pending during a system call is mispredicted. */
static inline jts_appended jts_append(jts_append_file *file, const struct iovec *pieces,
                                      size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].iov_len;
    const long written = jts_append_begin(file, pieces, count);
    const size_t done = written > 0 ? (size_t)written : 0;
    return done == size ? JTS_APPENDED_ALL : jts_append_finish(file->fd, pieces, count, done, size);
}

/* Maps the file's first page as code, which is how perf learns of it. jts_os_unmap undoes it. */
jts_status jts_append_announce(int fd, const char *path, void **page);

#endif
