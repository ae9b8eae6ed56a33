#ifndef JTS_OS_IDENTITY_H
#define JTS_OS_IDENTITY_H

#include <jitscope/base.h>

/* Tells one open file from another, since a host may close a descriptor of ours and reuse its
 * number. False, with errno set, if it cannot. */
bool jts_file_identity(int fd, uint64_t *identity);

#endif
