/* The files that the core writes. */
#ifndef JTS_OS_FILE_H
#define JTS_OS_FILE_H

#include <jitscope/base.h>

#include <signal.h>

/* A new file, for reading and writing, that is private to the user and closed on exec. It is never
 * an existing file or a symlink's target. */
jts_status jts_file_create(const char *path, int *fd);

/* DIRECTORY/jitscope-PID.EXTENSION, or jitscope-PID-2.EXTENSION and so on if that is taken. The
 * caller frees *path. */
jts_status jts_file_create_numbered(const char *directory, const char *extension, int *fd,
                                    char **path);

/* Growing a file past RLIMIT_FSIZE raises SIGXFSZ, which would end the host. Under a guard the call
 * only fails, with EFBIG. */
typedef struct jts_size_guard {
    sigset_t too_big;
    sigset_t before;
} jts_size_guard;

void jts_size_guard_raise(jts_size_guard *guard);

/* `error` is the guarded call's. True if it is 0; otherwise errno is set to it. */
bool jts_size_guard_lower(const jts_size_guard *guard, int error);

/* Writes all of it. False, with errno set, if it cannot. Signal-safe. */
bool jts_file_write(int fd, const void *bytes, size_t size);

/* Takes disk space for a range that nothing has used, and maps it. What is stored there is in the
 * file even if the process is killed. NULL, with errno set, if it cannot. Signal-safe. */
void *jts_file_map_new(int fd, uint64_t offset, size_t size);

void jts_file_close(int fd);

/* A later chdir does not change where the result points. The caller frees it. */
jts_status jts_file_absolute(const char *path, char **absolute);

#endif
