#ifndef JTS_OS_IDENTITY_H
#define JTS_OS_IDENTITY_H

#include <jitscope/base.h>

/* Tells one open file from another, since a host may close a descriptor of ours and reuse its
 * number. 0 if the descriptor is closed. */
uint64_t jts_file_identity(int fd);

#endif
