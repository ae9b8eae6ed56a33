/* libtcc does not know the byte order mark that some editors put at the start of a file. The linker
 * sends its calls of open here, for sources and headers alike. */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

int open_plainly(const char *path, int flags, ...) __asm__("__real_open");
int open_past_mark(const char *path, int flags, ...) __asm__("__wrap_open");

int open_past_mark(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const int file = open_plainly(path, flags, flags & O_CREAT ? va_arg(rest, mode_t) : 0);
    va_end(rest);
    char start[3];
    if (file >= 0 && flags == O_RDONLY && pread(file, start, sizeof start, 0) == sizeof start &&
        !memcmp(start, "\xef\xbb\xbf", sizeof start))
        lseek(file, sizeof start, SEEK_SET);
    return file;
}
