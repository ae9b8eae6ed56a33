/* The hooks' state in a runtime. */
#ifndef JTS_HOOK_STATE_H
#define JTS_HOOK_STATE_H

#include "arch/stubs.h"
#include "base/array.h"
#include "base/map.h"
#include "runtime/runtime.h"

#include <stdatomic.h>

/* It never changes, and lives as long as its runtime. */
typedef struct jts_stub {
    struct jts_stub *next;
    uint32_t form; /* of its sites */
    jts_stub_plan plan;
    jts_addr memory; /* it lies in this, where its thunk is aligned */
    size_t memory_size;
    jts_addr address;
    jts_addr thunk; /* or 0 */
    uint32_t site_bytes;
    jts_frame site_frame;
    jts_frame_step site_steps[];
} jts_stub;

typedef struct jts_hooks {
    jts_runtime *runtime;
    /* The machine's, kept here to spare each call a chain of loads. */
    jts_thread_block *guest_block;
    unsigned word_bytes;

    /* In the machine's memory: the binding in force. NULL until there is a hook or a stub. */
    _Atomic jts_addr *_Atomic binding_slot;
    jts_stub *_Atomic stubs; /* newest first */
    _Atomic uint64_t dropped;
    atomic_bool all_on;
    /* What the program has been seen to do, which settles a return that could be either. */
    atomic_bool switches_stacks;
    atomic_bool moves_returns;

    pthread_mutex_t lock; /* for what follows, and to change the binding */
    jts_patcher patcher;
    jts_map bindings; /* by the hash of their subscribers */
    JTS_ARRAY(void *) pages;
    size_t page_used;
} jts_hooks;

static inline jts_hook_thread *jts_hooks_thread(const jts_hooks *hooks)
{
    return hooks->guest_block ? &hooks->guest_block->hook : &jts_native_block.hook;
}

/* NULL while the slot is. */
static inline const jts_binding *jts_hooks_binding(const jts_hooks *hooks)
{
    _Atomic jts_addr *slot = hooks->binding_slot;
    return slot ? jts_pointer(*slot) : NULL;
}

/* Makes the binding slot, if there is none. */
jts_status jts_hooks_prepare(jts_hooks *hooks);

/* The stub for a site at `near` with these options, which is written on first use. */
jts_status jts_stub_get(jts_hooks *hooks, const jts_stub_plan *plan, jts_addr near,
                        const jts_stub **stub);
void jts_stubs_free(jts_hooks *hooks);

/* Checks the options, and says what they ask of a stub. */
jts_status jts_stub_plan_make(const jts_machine *machine, const jts_site_options *options,
                              jts_stub_role role, jts_stub_plan *plan);

/* NULL if the ISA has no such convention. */
const jts_convention_facts *jts_convention_find(const jts_arch *arch, jts_convention convention);

/* The error for an exit hook that would have to rewrite a return address that is guarded. */
jts_status jts_hooks_refuse_rewriting(void);

#endif
