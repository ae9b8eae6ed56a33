/* What a walk needs to know about one address, and the cache that keeps it. Signal-safe. */
#ifndef JTS_STACK_LOOKUP_H
#define JTS_STACK_LOOKUP_H

#include "stack/state.h"

typedef enum jts_pc_kind {
    JTS_PC_GENERATED,
    JTS_PC_NATIVE,
    JTS_PC_STUB,       /* ours, which walks pass through */
    JTS_PC_HOST_RETURN /* where a simulated guest returns to the host */
} jts_pc_kind;

enum {
    JTS_PC_UNDESCRIBED = 1, /* there is no row */
    JTS_PC_GUESSED = 2,     /* the row may be wrong */
    JTS_PC_LEAF_ONLY = 4,   /* the row holds only if the code has called nothing yet */
    JTS_PC_AT_RETURN = 8,   /* if an instruction starts here, it returns, and the row is over */
    JTS_PC_CALL_CHECKED = 16,
    JTS_PC_IN_CALL = 32 /* if checked: the address is the last byte of a call */
};

typedef struct jts_pc_info {
    jts_addr pc;
    uint32_t stamp; /* of jts_lookup_stamp when this was last known to hold */
    uint32_t owner; /* a hash of the code and its address, or of the set of modules */
    uint16_t kind;  /* wide, so that no padding takes part in jts_cache_is_like */
    uint16_t flags;
    jts_row row;
} jts_pc_info;

enum {
    JTS_CACHE_SLOTS = 4096, /* in sets of two */
    JTS_CACHE_SLOT_BYTES = 128,
    JTS_CACHE_WORDS = JTS_CACHE_SLOT_BYTES / sizeof(uintptr_t) - 1
};

/* The leading part of a jts_pc_info under a sequence lock. A writer that finds the lock taken gives
 * up, and a reader that sees a write counts it as a miss, so nobody waits. */
typedef struct jts_cache_slot {
    _Atomic uintptr_t sequence;
    _Atomic uintptr_t words[JTS_CACHE_WORDS];
} jts_cache_slot;

static inline size_t jts_cache_index(jts_addr pc)
{
    return (uint32_t)pc * UINT32_C(0x9e3779b1) / (UINT32_MAX / JTS_CACHE_SLOTS + 1);
}

static inline size_t jts_cache_words(size_t rule_count)
{
    const size_t bytes = offsetof(jts_pc_info, row.rules) + rule_count * sizeof(jts_rule);
    return (bytes + sizeof(uintptr_t) - 1) / sizeof(uintptr_t);
}

static inline void jts_cache_copy_word(const jts_cache_slot *slot, size_t index, jts_pc_info *info)
{
    const uintptr_t word = atomic_load_explicit(&slot->words[index], memory_order_acquire);
    memcpy((char *)info + index * sizeof word, &word, sizeof word);
}

/* Whether nothing was written to the slot during a read that began at `sequence`. */
static inline bool jts_cache_was_still(const jts_cache_slot *slot, uintptr_t sequence)
{
    return sequence && !(sequence & 1) &&
           sequence == atomic_load_explicit(&slot->sequence, memory_order_relaxed);
}

static inline bool jts_cache_read(const jts_cache_slot *slot, jts_addr pc, jts_pc_info *info)
{
    const uintptr_t sequence = atomic_load_explicit(&slot->sequence, memory_order_acquire);
    size_t index = 0;
#pragma GCC unroll 16
    for (; index < jts_cache_words(1); index++)
        jts_cache_copy_word(slot, index, info);
    if (info->pc != pc)
        return false;
    const size_t words = JTS_MIN(jts_cache_words(info->row.count), (size_t)JTS_CACHE_WORDS);
    for (; index < words; index++)
        jts_cache_copy_word(slot, index, info);
    return jts_cache_was_still(slot, sequence);
}

/* Whether the slot has `pc` with the stamp, kind, flags and row of `like`, which has one rule. */
static inline bool jts_cache_is_like(const jts_cache_slot *slot, jts_addr pc,
                                     const jts_pc_info *like)
{
    enum { WORD = sizeof(uintptr_t), KIND = offsetof(jts_pc_info, kind) / WORD };
    const uintptr_t sequence = atomic_load_explicit(&slot->sequence, memory_order_acquire);
    jts_pc_info found;
    uintptr_t difference = 0;
#pragma GCC unroll 16
    for (size_t index = 0; index < KIND; index++)
        jts_cache_copy_word(slot, index, &found);
#pragma GCC unroll 16
    for (size_t index = KIND; index < jts_cache_words(1); index++) {
        uintptr_t word;
        memcpy(&word, (const char *)like + index * WORD, WORD);
        difference |= word ^ atomic_load_explicit(&slot->words[index], memory_order_acquire);
    }
    return !difference && found.pc == pc && found.stamp == like->stamp &&
           jts_cache_was_still(slot, sequence);
}

/* Changes whenever code or a module comes, moves or goes. */
uint32_t jts_lookup_stamp(const jts_runtime *runtime);

/* The whole look-up, for when the first slot of the cache does not have the answer. */
void jts_lookup_pc(jts_runtime *runtime, jts_addr pc, uint32_t stamp, jts_pc_info *info);

/* Whether a call instruction ends at `return_address`, which keeps its Thumb bit. *target is 0
 * unless the call is direct. */
bool jts_lookup_call(const jts_arch *arch, jts_addr return_address, jts_addr *target);

/* The same for the address in `info`, remembered in the cache. */
bool jts_lookup_in_call(jts_runtime *runtime, jts_addr return_address, jts_pc_info *info);

/* The row of a frame record that the frame pointer points at. */
void jts_lookup_frame_record(const jts_arch *arch, jts_row *row);

#endif
