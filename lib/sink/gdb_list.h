/* The list of in-memory object files that GDB reads. */
#ifndef JTS_SINK_GDB_LIST_H
#define JTS_SINK_GDB_LIST_H

#include <jitscope/base.h>

typedef struct jts_gdb_entry {
    struct jts_gdb_entry *next;
    struct jts_gdb_entry *previous;
    const void *bytes;
    uint64_t size;
} jts_gdb_entry;

/* Entries may be linked between these two, which nest. */
void jts_gdb_list_join(void);
void jts_gdb_list_quit(void);

void jts_gdb_list_link(jts_gdb_entry *entry);
void jts_gdb_list_unlink(jts_gdb_entry *entry);

#endif
