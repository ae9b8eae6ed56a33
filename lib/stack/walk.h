/* One walk in progress, and its checked reads of the stack. Signal-safe. */
#ifndef JTS_STACK_WALK_H
#define JTS_STACK_WALK_H

#include "os/memory.h"
#include "stack/lookup.h"

enum { JTS_WALK_WINDOW_BYTES = 256 };

typedef struct __attribute__((may_alias)) jts_walk {
    jts_runtime *runtime;
    const jts_arch *arch;
    const jts_resolver_entry *resolver;
    const jts_cache_slot *cache;
    jts_addr address_mask;
    jts_addr host_return;
    unsigned word_bytes;
    unsigned sp;
    uint32_t stamp;

    /* The stack that sp is on: words may be read from `low` up to but not at `low + span`. If its
     * bounds are unknown the span is 0, and it is read through the window. */
    jts_addr low;
    jts_addr span;
    jts_addr window_start;

    jts_walk_stop stop;
    unsigned detours; /* steps that did not move up the stack */
    unsigned stalls;  /* such steps in a row that stayed in place */
    bool interrupted; /* pc is the next instruction to run, and not a return address */
    bool doubtful;    /* a guess led here, so return addresses are checked */
    bool called_generated;

    /* The frame that the walk is at. */
    jts_regs regs;
    jts_pc_info here;
    jts_code_info code;
    /* What the steps that led here found. */
    uintptr_t return_location;
    jts_addr return_address; /* with its Thumb bit or signature */
    jts_addr c_function;

    uint8_t window[JTS_WALK_WINDOW_BYTES];
} jts_walk;

/* Turns the registers at a return address into those at its caller's, for the system's unwinder.
 * pc keeps its Thumb bit. */
bool jts_walk_unwind(jts_runtime *runtime, jts_regs *regs);

/* Chooses the bounds of the stack that `sp` is on. */
void jts_walk_find_stack(jts_walk *walk, jts_addr sp);

bool jts_walk_read_unbounded(jts_walk *walk, jts_addr address, jts_addr *value);

JTS_UNSANITIZED static inline jts_addr jts_walk_load(jts_addr address, unsigned word_bytes)
{
    typedef uint32_t loose32 __attribute__((aligned(1), may_alias));
    typedef uint64_t loose64 __attribute__((aligned(1), may_alias));
    return word_bytes == 4 ? *(const loose32 *)jts_pointer(address)
                           : *(const loose64 *)jts_pointer(address);
}

static inline bool jts_walk_read(jts_walk *walk, jts_addr address, jts_addr *value)
{
    if (JTS_UNLIKELY(address - walk->low >= walk->span))
        return jts_walk_read_unbounded(walk, address, value);
    *value = jts_walk_load(address, walk->word_bytes);
    return true;
}

/* Reads the return address that belongs at *location, and updates that to where it is kept. */
bool jts_walk_read_return(jts_walk *walk, jts_addr *location, jts_addr *value);

/* For a frame that nothing describes: makes a row for it from what is on the stack. */
bool jts_walk_recover(jts_walk *walk);

/* Why the walk stops at a frame that could not be recovered. */
jts_walk_stop jts_walk_dead_end(jts_walk *walk);

#endif
