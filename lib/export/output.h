/* Writes a file whole or not at all. */
#ifndef JTS_EXPORT_OUTPUT_H
#define JTS_EXPORT_OUTPUT_H

#include <jitscope/base.h>

#include <stdio.h>

/* Need not check its writes: the stream's error is checked afterwards. */
typedef jts_status (*jts_output_writer)(FILE *stream, void *user);

/* Runs `write` on a temporary file that replaces `path` only if all went well. A symlink is
 * followed, and an existing file keeps its permissions. "-" is standard output; it, /dev/stdout, a
 * pipe or a device is written in place. */
jts_status jts_output_write(const char *path, jts_output_writer write, void *user);

#endif
