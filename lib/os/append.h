/* Files that outside tools read, and that other JITs in the process may write too. */
#ifndef JTS_OS_APPEND_H
#define JTS_OS_APPEND_H

#include <jitscope/base.h>

#include <sys/uio.h>

enum { JTS_APPEND_MOST_PIECES = 1024 };

/* Opens or creates a file, and makes it private. It refuses a link of either kind, and anything but
 * a plain file of the user's own. */
jts_status jts_append_open(const char *path, int *fd, bool *empty);

/* Removes a plain file that nothing has written since this process began. */
void jts_append_remove_stale(const char *path);

/* Creates an empty DIRECTORY/NAME, or if that is taken, one in a new folder inside `directory`. The
 * caller frees *path. */
jts_status jts_append_claim(const char *directory, const char *name, char **path);

bool jts_append_exists(const char *path);

/* Writes all of the pieces, or none: then it returns false and sets errno. Memory that cannot be
 * read is written as zeros. */
bool jts_append(int fd, const struct iovec *pieces, size_t count);

/* Maps the file's first page as code, which is how perf learns of it. jts_os_unmap undoes it. */
jts_status jts_append_announce(int fd, const char *path, void **page);

#endif
