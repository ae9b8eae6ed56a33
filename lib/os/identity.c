#include "os/identity.h"

#include "base/map.h"

#include <sys/stat.h>

uint64_t jts_file_identity(int fd)
{
    struct stat file;
    return fstat(fd, &file) ? 0 : jts_hash_int(file.st_dev) ^ file.st_ino;
}
