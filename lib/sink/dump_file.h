/* The jitdump files of this process: one for each directory and ISA, which runtimes share. All
 * calls need the sinks' process lock. */
#ifndef JTS_SINK_DUMP_FILE_H
#define JTS_SINK_DUMP_FILE_H

#include "os/append.h"

#include <jitscope/isa.h>

#include <stdatomic.h>

/* It outlives its users, so that a later runtime adds to the same file. */
typedef struct jts_dump_file {
    struct jts_dump_file *next;
    uint32_t pid;
    const jts_isa_info *isa;
    char *path;
    uint64_t identity;
    void *page;
    jts_append_file out; /* open while there are users */
    atomic_uint users;
    uint64_t users_ever;
    char directory[];
} jts_dump_file;

jts_status jts_dump_file_acquire(const char *directory, const jts_isa_info *isa,
                                 jts_dump_file **file);
void jts_dump_file_release(jts_dump_file *file);

#endif
