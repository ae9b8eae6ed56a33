/* The jitdump files of this process: one for each directory and ISA, which runtimes share. All
 * calls need the sinks' process lock. */
#ifndef JTS_SINK_DUMP_FILE_H
#define JTS_SINK_DUMP_FILE_H

#include "os/append.h"

#include <jitscope/isa.h>

/* It outlives its users, so that a later runtime adds to the same file. */
typedef struct jts_dump_file {
    struct jts_dump_file *next;
    uint32_t pid;
    const jts_isa_info *isa;
    char *path;
    uint64_t identity;
    void *page;
    jts_append_file out; /* open while there are users */
    unsigned users;
    /* Counts from 0 across all the files, since perf confuses code that has one index in two dumps.
     * Where another JIT has a dump beside ours, 0 is left to it. */
    uint64_t last_user;
    char directory[];
} jts_dump_file;

jts_status jts_dump_file_acquire(const char *directory, const jts_isa_info *isa,
                                 jts_dump_file **file);
void jts_dump_file_release(jts_dump_file *file);

#endif
