/* The one walk behind the public iterator and the sampler's capture. */
#include "stack/walk.h"

#include "arch/frames.h"
#include "code/registry.h"
#include "hook/hooks.h"
#include "stack/stacks.h"

#define WALK_INLINE __attribute__((always_inline)) static inline

_Static_assert(sizeof(jts_walk) <= sizeof(jts_walker), "the public walker holds ours");

static bool walk_stop(jts_walk *walk, jts_walk_stop stop)
{
    walk->stop = stop;
    return false;
}

/* *value has been read from `slot`, and the exit hooks keep it at `kept`. If it turns out to be
 * anywhere but in its slot, this updates both results. */
WALK_INLINE bool walk_resolve(const jts_walk *walk, jts_addr slot, uintptr_t kept,
                              jts_addr *location, jts_addr *value)
{
    if (JTS_UNLIKELY(walk->resolver))
        kept = walk->resolver->resolve(kept, walk->resolver->user);
    if (JTS_LIKELY(kept == slot))
        return true;
    *location = kept;
    *value = kept ? jts_walk_load(kept, walk->word_bytes) : 0;
    return kept != 0;
}

WALK_INLINE bool walk_read_return(jts_walk *walk, jts_addr *location, jts_addr *value)
{
    jts_addr slot = *location;
    uintptr_t kept = (uintptr_t)slot;
    if (JTS_UNLIKELY(slot & 1) && jts_row_may_be_hooked(&walk->here.row)) {
        kept = jts_hooks_resolve(walk->runtime, kept);
        *location = --slot;
    }
    /* The embedder's resolver never sees a location that cannot be read. */
    if (!jts_walk_read(walk, slot, value))
        return false;
    return walk_resolve(walk, slot, kept, location, value);
}

bool jts_walk_read_return(jts_walk *walk, jts_addr *location, jts_addr *value)
{
    return walk_read_return(walk, location, value);
}

WALK_INLINE bool walk_find_cfa(jts_walk *walk, jts_addr *cfa)
{
    const jts_row *row = &walk->here.row;
    *cfa = walk->regs.general[row->cfa_reg] + (jts_addr)row->cfa_offset;
    return JTS_LIKELY(!(row->flags & JTS_ROW_INDIRECT)) || jts_walk_read(walk, *cfa, cfa);
}

WALK_INLINE jts_addr walk_slot(const jts_walk *walk, jts_rule rule, jts_addr cfa)
{
    const bool at_cfa = jts_rule_place(rule) == JTS_PLACE_AT_CFA;
    return (JTS_LIKELY(at_cfa) ? cfa : walk->regs.general[walk->here.row.base_reg]) +
           (jts_addr)jts_rule_value(rule);
}

/* Leaves *location alone while the address is in a register. */
WALK_INLINE bool walk_find_return(jts_walk *walk, jts_addr cfa, jts_addr *location, jts_addr *value)
{
    const jts_rule rule = walk->here.row.return_rule;
    if (JTS_UNLIKELY(jts_rule_place(rule) == JTS_PLACE_IN_REG)) {
        const jts_addr *copy = &walk->regs.general[jts_rule_value(rule)];
        *value = *copy;
        return walk_resolve(walk, jts_address(copy), (uintptr_t)copy, location, value);
    }
    *location = walk_slot(walk, rule, cfa);
    return walk_read_return(walk, location, value);
}

/* Learns about the frame at regs.pc. */
WALK_INLINE void walk_look_up(jts_walk *walk)
{
    const jts_addr pc = walk->regs.pc - !walk->interrupted;
    if (JTS_UNLIKELY(walk->regs.pc == walk->host_return))
        walk->here = (jts_pc_info){.kind = JTS_PC_HOST_RETURN, .flags = JTS_PC_UNDESCRIBED};
    else if (JTS_UNLIKELY(!jts_cache_read(&walk->cache[jts_cache_index(pc)], pc, &walk->here) ||
                          walk->here.stamp != walk->stamp))
        jts_lookup_pc(walk->runtime, pc, walk->stamp, &walk->here);
}

static void walk_enter_registers(jts_walk *walk)
{
    walk->regs.pc &= walk->address_mask;
    walk->interrupted = true;
    jts_walk_find_stack(walk, walk->regs.general[walk->sp]);
    walk_look_up(walk);
}

/* For rules that depend on registers that others change. */
__attribute__((noinline)) static bool walk_restore_together(jts_walk *walk, jts_addr cfa)
{
    const jts_row *row = &walk->here.row;
    jts_addr values[JTS_REG_COUNT];
    for (unsigned i = 0; i < row->count; i++) {
        const jts_rule rule = row->rules[i];
        if (jts_rule_place(rule) == JTS_PLACE_IN_REG)
            values[i] = walk->regs.general[jts_rule_value(rule)];
        else if (!jts_walk_read(walk, walk_slot(walk, rule, cfa), &values[i]))
            return false;
    }
    walk->regs.general[walk->sp] = cfa;
    for (unsigned i = 0; i < row->count; i++)
        walk->regs.general[jts_rule_reg(row->rules[i])] = values[i];
    return true;
}

WALK_INLINE bool walk_restore_registers(jts_walk *walk, jts_addr cfa)
{
    const jts_row *row = &walk->here.row;
    const unsigned count = row->count;
    jts_rule places = 0;
    for (unsigned i = 0; i < count; i++)
        places |= row->rules[i];
    if (JTS_UNLIKELY(jts_rule_place(places) != JTS_PLACE_AT_CFA))
        return walk_restore_together(walk, cfa);
    walk->regs.general[walk->sp] = cfa;
    for (unsigned i = 0; i < count; i++) {
        const jts_rule rule = row->rules[i];
        if (!jts_walk_read(walk, cfa + (jts_addr)jts_rule_value(rule),
                           &walk->regs.general[jts_rule_reg(rule)]))
            return false;
    }
    return true;
}

/* For a step from `sp` that did not simply move up a known stack. */
static bool walk_may_go_on(jts_walk *walk, jts_addr sp)
{
    enum { MOST_STALLS = 4, MOST_DETOURS = 64 };
    const jts_addr new_sp = walk->regs.general[walk->sp];
    if (new_sp == sp) {
        /* Only a frame that has called nothing, or one of our stubs, takes no stack. */
        walk->stalls++;
        return (walk->interrupted || walk->here.kind == JTS_PC_STUB) && walk->stalls <= MOST_STALLS;
    }
    walk->stalls = 0;
    const bool signal = walk->here.row.flags & JTS_ROW_SIGNAL;
    const jts_addr span = walk->span;
    const jts_addr end = span ? walk->low + span : 0;
    jts_walk_find_stack(walk, new_sp);
    /* Only a signal frame leads from a known stack to an unknown one. */
    if (!walk->span && !signal)
        walk->span = span;
    const bool switched = signal || (walk->span && walk->low + walk->span != end);
    return new_sp > sp || (switched && ++walk->detours <= MOST_DETOURS);
}

/* Settles the row of a frame that is not plainly described. */
static bool walk_settle_row(jts_walk *walk)
{
    const unsigned flags = walk->here.flags;
    if (flags & JTS_PC_UNDESCRIBED)
        return jts_walk_recover(walk);
    walk->doubtful = true;
    if (flags & JTS_PC_AT_RETURN && walk->interrupted)
        jts_row_start(&walk->here.row, walk->arch);
    return walk->interrupted || !(flags & JTS_PC_LEAF_ONLY);
}

static bool walk_leave_guest_call(jts_walk *walk)
{
    const jts_machine *machine = walk->runtime->machine;
    walk->return_location = 0;
    if (!machine->guest ||
        !machine->guest->outer_regs(machine, walk->regs.general[walk->sp], &walk->regs))
        return walk_stop(walk, JTS_WALK_COMPLETE);
    if (++walk->detours == UINT16_MAX)
        return walk_stop(walk, JTS_WALK_NO_PROGRESS);
    walk_enter_registers(walk);
    return true;
}

/* After a guess, only what looks like a return address is believed. `leaf` is the owner of a frame
 * that was taken for a leaf: an address in it is left from a call that it made. */
static bool walk_is_credible(jts_walk *walk, jts_addr return_address, uint32_t leaf)
{
    if (walk->interrupted || walk->here.kind == JTS_PC_HOST_RETURN ||
        walk->here.row.flags & JTS_ROW_SIGNAL)
        return true;
    return !(leaf && walk->here.owner == leaf) &&
           jts_lookup_in_call(walk->runtime, return_address & walk->arch->frames->address_mask,
                              &walk->here);
}

/* Moves to the caller, be it one of our stubs. */
WALK_INLINE bool walk_step(jts_walk *walk)
{
    const jts_row *row = &walk->here.row;
    uint32_t leaf = 0;
    if (JTS_UNLIKELY(walk->here.flags & (JTS_PC_UNDESCRIBED | JTS_PC_GUESSED))) {
        if (walk->here.kind == JTS_PC_HOST_RETURN)
            return walk_leave_guest_call(walk);
        if (!walk_settle_row(walk))
            return walk_stop(walk, jts_walk_dead_end(walk));
        leaf = walk->here.flags & JTS_PC_LEAF_ONLY ? walk->here.owner : 0;
    }

    jts_addr cfa;
    jts_addr location = 0;
    jts_addr return_address;
    if (JTS_UNLIKELY(jts_rule_place(row->return_rule) == JTS_PLACE_NOWHERE))
        return walk_stop(walk, JTS_WALK_COMPLETE);
    if (!walk_find_cfa(walk, &cfa) || !walk_find_return(walk, cfa, &location, &return_address))
        return walk_stop(walk, JTS_WALK_OUT_OF_BOUNDS);

    const jts_addr sp = walk->regs.general[walk->sp];
    if (!walk_restore_registers(walk, cfa))
        return walk_stop(walk, JTS_WALK_OUT_OF_BOUNDS);
    const bool signal = row->flags & JTS_ROW_SIGNAL;
    if (JTS_LIKELY(cfa > sp && cfa - walk->low < walk->span && !signal))
        walk->stalls = 0;
    else if (!walk_may_go_on(walk, sp))
        return walk_stop(walk, JTS_WALK_NO_PROGRESS);
    walk->regs.pc = return_address & walk->address_mask;
    if (JTS_UNLIKELY(!walk->regs.pc))
        return walk_stop(walk, walk->doubtful ? JTS_WALK_UNKNOWN_CODE : JTS_WALK_COMPLETE);

    walk->interrupted = signal;
    walk_look_up(walk);
    if (JTS_UNLIKELY(walk->doubtful) && !walk_is_credible(walk, return_address, leaf))
        return walk_stop(walk, JTS_WALK_UNKNOWN_CODE);
    walk->return_location = (uintptr_t)location;
    walk->return_address = return_address;
    if (JTS_UNLIKELY(row->exit_offset) && !signal && walk_find_cfa(walk, &cfa))
        jts_walk_read(walk, cfa + (jts_addr)row->exit_offset, &walk->c_function);
    return true;
}

/* Moves to the next frame that is not a stub's. */
WALK_INLINE bool walk_advance(jts_walk *walk)
{
    walk->c_function = 0;
    walk->return_location = 0;
    do {
        if (!walk_step(walk))
            return false;
    } while (JTS_UNLIKELY(walk->here.kind == JTS_PC_STUB));
    return true;
}

static bool walk_to_caller(jts_walk *walk)
{
    return walk_advance(walk);
}

static void walk_set_up(jts_walk *walk, jts_runtime *runtime)
{
    const jts_arch *arch = runtime->arch;
    memset(walk, 0, offsetof(jts_walk, regs));
    walk->runtime = runtime;
    walk->arch = arch;
    walk->resolver = atomic_load_explicit(&runtime->stacks->resolver, memory_order_acquire);
    walk->cache = runtime->stacks->cache;
    walk->address_mask = arch->frames->address_mask & ~arch->mode_bits;
    walk->host_return =
        runtime->machine->guest ? runtime->machine->host_return & walk->address_mask : UINT64_MAX;
    walk->word_bytes = arch->info.word_bytes;
    walk->sp = arch->sp;
    walk->stamp = jts_lookup_stamp(runtime);
}

/* Starts at walk->regs. */
static void walk_begin(jts_walk *walk, jts_runtime *runtime)
{
    walk_set_up(walk, runtime);
    walk_enter_registers(walk);
    if (walk->here.kind == JTS_PC_STUB)
        walk_to_caller(walk);
}

bool jts_walk_unwind(jts_runtime *runtime, jts_regs *regs)
{
    jts_walk walk;
    walk.regs = *regs;
    walk_set_up(&walk, runtime);
    walk.regs.pc &= walk.address_mask;
    jts_walk_find_stack(&walk, walk.regs.general[walk.sp]);
    walk_look_up(&walk);
    if (!walk_to_caller(&walk))
        return false;
    *regs = walk.regs;
    regs->pc = walk.return_address;
    return true;
}

/* Starts at the caller of the function that this is inlined into, or where the guest is. */
WALK_INLINE void walk_begin_at_caller(jts_walk *walk, jts_runtime *runtime)
{
    jts_machine *machine = runtime->machine;
    memset(&walk->regs, 0, sizeof walk->regs);
    if (!machine->guest) {
        jts_host_regs(&walk->regs);
        walk_begin(walk, runtime);
        walk_to_caller(walk);
        /* A tail call would give up the frame that is being read. */
        __asm__ volatile("" ::: "memory");
    } else if (machine->guest->regs(machine, &walk->regs)) {
        walk_begin(walk, runtime);
    } else {
        walk->stop = JTS_WALK_COMPLETE;
    }
}

/* A simulator's trampoline stands for the host function behind it. */
static jts_addr walk_host_address(const jts_walk *walk, jts_addr address)
{
    const jts_machine *machine = walk->runtime->machine;
    const jts_addr host =
        machine->guest ? machine->guest->host_function(machine, address & walk->address_mask) : 0;
    return host ? host : address;
}

static void walk_learn_code(jts_walk *walk)
{
    if (walk->stop != JTS_WALK_RUNNING || walk->here.kind != JTS_PC_GENERATED ||
        !jts_code_lookup(walk->runtime, walk->here.pc, &walk->code, NULL, 0))
        walk->code = (jts_code_info){0};
}

void jts_walk_from_regs(jts_walker *walker, jts_runtime *runtime, const jts_regs *regs)
{
    jts_walk *walk = (jts_walk *)walker;
    walk->regs = *regs;
    walk_begin(walk, runtime);
    walk_learn_code(walk);
}

__attribute__((noinline)) void jts_walk_from_here(jts_walker *walker, jts_runtime *runtime)
{
    jts_walk *walk = (jts_walk *)walker;
    walk_begin_at_caller(walk, runtime);
    walk_learn_code(walk);
}

__attribute__((noinline)) void jts_walk_from_exit_frame(jts_walker *walker, jts_runtime *runtime)
{
    jts_walk *walk = (jts_walk *)walker;
    walk_begin_at_caller(walk, runtime);
    /* The walk looks one frame ahead, so a copy scouts for it. */
    while (walk->stop == JTS_WALK_RUNNING) {
        jts_walk scout = *walk;
        if (walk_to_caller(&scout) && scout.c_function)
            break;
        *walk = scout;
    }
    walk_learn_code(walk);
}

bool jts_walk_next(jts_walker *walker, jts_stack_frame *frame)
{
    jts_walk *walk = (jts_walk *)walker;
    if (walk->stop != JTS_WALK_RUNNING)
        return false;
    const unsigned kind = walk->here.kind;
    *frame = (jts_stack_frame){
        .pc = walk->regs.pc, .sp = walk->regs.general[walk->sp], .code = walk->code};
    walk->stamp = jts_lookup_stamp(walk->runtime);
    const bool moved = walk_to_caller(walk);
    walk_learn_code(walk);
    frame->return_addr_location = moved ? walk->return_location : 0;
    frame->c_function = walk->c_function ? walk_host_address(walk, walk->c_function) : 0;
    if (kind == JTS_PC_GENERATED)
        frame->kind = JTS_FRAME_KIND_GENERATED;
    else if (kind == JTS_PC_NATIVE && moved && walk->here.kind == JTS_PC_GENERATED)
        frame->kind = JTS_FRAME_KIND_EXIT;
    else
        frame->kind = walk->called_generated ? JTS_FRAME_KIND_ENTRY : JTS_FRAME_KIND_NATIVE;
    if (kind == JTS_PC_NATIVE)
        frame->pc = walk_host_address(walk, frame->pc);
    walk->called_generated = kind == JTS_PC_GENERATED;
    return true;
}

jts_walk_stop jts_walk_stopped(const jts_walker *walker)
{
    return ((const jts_walk *)walker)->stop;
}

/* The walk has just reached the innermost generated frame. */
__attribute__((noinline)) static void capture_exit_frame(const jts_walk *walk,
                                                         jts_stack_capture *capture, size_t count)
{
    jts_runtime *runtime = walk->runtime;
    const jts_addr pc = capture->pcs[count - 1] - (count > 1);
    capture->c_function = walk_host_address(walk, walk->c_function & walk->address_mask);
    jts_row row;
    jts_addr function = pc;
    capture->c_function_walked =
        (runtime->machine->guest ||
         jts_native_find(&runtime->stacks->native, walk->arch, pc, &row, &function)) &&
        function == capture->c_function;
}

/* Whether a step from here only follows the frame pointer, and takes nothing on trust. */
WALK_INLINE bool walk_is_at_frame_record(const jts_walk *walk)
{
    const jts_row *row = &walk->here.row;
    return !walk->here.flags && row->count == 1 && jts_rule_reg(row->rules[0]) == row->cfa_reg &&
           jts_rule_place(row->rules[0] | row->return_rule) == JTS_PLACE_AT_CFA &&
           row->cfa_reg != walk->sp && !row->flags && !row->exit_offset &&
           !jts_row_may_be_hooked(row) && !walk->resolver && !walk->doubtful &&
           walk->stop == JTS_WALK_RUNNING && walk->host_return == UINT64_MAX;
}

/* Takes the callers that have the same row as this frame. No step waits for a row to load, so the
 * cache's misses overlap. Anything else is left to walk_step. Returns the new count. */
__attribute__((noinline)) static size_t
capture_like_frames(jts_walk *restrict walk, jts_stack_capture *restrict capture, size_t count)
{
    const jts_row *row = &walk->here.row;
    jts_addr sp = walk->regs.general[walk->sp];
    jts_addr fp = walk->regs.general[row->cfa_reg];
    const size_t first = count;
    for (; count < capture->limit; count++) {
        const jts_addr cfa = fp + (jts_addr)row->cfa_offset;
        const jts_addr fp_slot = cfa + (jts_addr)jts_rule_value(row->rules[0]);
        const jts_addr return_slot = cfa + (jts_addr)jts_rule_value(row->return_rule);
        if (cfa <= sp || cfa & 1 || cfa - walk->low >= walk->span ||
            fp_slot - walk->low >= walk->span || return_slot - walk->low >= walk->span)
            break;
        const jts_addr pc = jts_walk_load(return_slot, walk->word_bytes) & walk->address_mask;
        if (!pc || !jts_cache_is_like(&walk->cache[jts_cache_index(pc - 1)], pc - 1, &walk->here))
            break;
        fp = jts_walk_load(fp_slot, walk->word_bytes);
        sp = cfa;
        capture->pcs[count] = pc;
        if (capture->sps)
            capture->sps[count] = sp;
    }
    if (count > first) {
        walk->regs.general[walk->sp] = sp;
        walk->regs.general[row->cfa_reg] = fp;
        walk->regs.pc = capture->pcs[count - 1];
        walk->interrupted = false;
        walk->stalls = 0;
    }
    return count;
}

__attribute__((noinline)) void jts_stacks_capture(jts_runtime *runtime, const jts_regs *regs,
                                                  jts_stack_capture *capture)
{
    jts_walk walk;
    if (regs) {
        walk.regs = *regs;
        walk_begin(&walk, runtime);
    } else {
        walk_begin_at_caller(&walk, runtime);
    }
    capture->c_function = 0;
    capture->c_function_walked = false;
    if (regs && walk.stop != JTS_WALK_RUNNING) /* in a stub, with no way out of it */
        walk.regs = *regs;

    size_t count = 0;
    size_t native_count = SIZE_MAX;
    for (bool more = regs || walk.stop == JTS_WALK_RUNNING; more;
         more = walk.stop == JTS_WALK_RUNNING && walk_advance(&walk)) {
        jts_addr pc = walk.regs.pc;
        if (JTS_UNLIKELY(walk.host_return != UINT64_MAX)) {
            if (walk.here.kind == JTS_PC_HOST_RETURN && count)
                continue;
            pc = walk_host_address(&walk, pc);
        }
        if (JTS_UNLIKELY(count == capture->limit)) {
            walk.stop = JTS_WALK_TOO_DEEP;
            break;
        }
        if (JTS_UNLIKELY(native_count == SIZE_MAX) && walk.here.kind == JTS_PC_GENERATED) {
            native_count = count;
            if (count && walk.c_function)
                capture_exit_frame(&walk, capture, count);
        }
        if (capture->sps)
            capture->sps[count] = walk.regs.general[walk.sp];
        /* The reader takes one off each later address, to land inside the call. */
        capture->pcs[count] = pc + (count && walk.interrupted);
        count++;
        if (walk_is_at_frame_record(&walk))
            count = capture_like_frames(&walk, capture, count);
    }
    capture->count = count;
    capture->native_count = JTS_MIN(native_count, count);
    capture->stop = walk.stop;
}
