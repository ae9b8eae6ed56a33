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

/* GDB leaves the breakpoints of an unlinked entry in memory until the next is linked, and then
 * writes the old bytes over whatever is there. This has it do so now. */
void jts_gdb_list_lift_breakpoints(void);

#endif
