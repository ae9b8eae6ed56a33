/* The generated functions that the process's unwinder has been given. One caller at a time. */
#ifndef JTS_STACK_GROUPS_H
#define JTS_STACK_GROUPS_H

#include "base/array.h"
#include "os/unwinder.h"

typedef struct jts_unwind_entry {
    const void *owner;
    uintptr_t address;
    uint32_t size;
    uint32_t fde; /* its offset in the section */
    /* Never on a 4 GiB boundary: libgcc takes a table that starts with 32 zero bits for empty. */
    uint8_t section[];
} jts_unwind_entry;

typedef struct jts_unwind_groups {
    jts_unwinder unwinder;
    JTS_ARRAY(struct jts_unwind_group) list; /* by address */
    struct jts_unwind_object *oldest_retired;
    struct jts_unwind_object *newest_retired;
} jts_unwind_groups;

/* Takes an entry from malloc. False, having changed nothing, if memory is out. */
bool jts_unwind_groups_add(jts_unwind_groups *groups, jts_unwind_entry *entry);

/* Each does nothing if there is no such entry. */
void jts_unwind_groups_remove(jts_unwind_groups *groups, const void *owner, uintptr_t address);
void jts_unwind_groups_remove_all(jts_unwind_groups *groups, const void *owner);

#endif
