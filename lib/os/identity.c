#include "os/identity.h"

#include "base/map.h"

#include <sys/stat.h>

bool jts_file_identity(int fd, uint64_t *identity)
{
    struct stat file;
    if (fstat(fd, &file))
        return false;
    *identity = jts_hash_int(file.st_dev) ^ file.st_ino;
    return true;
}
