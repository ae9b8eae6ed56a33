#include "stack/lookup.h"

#include "arch/frames.h"
#include "code/registry.h"
#include "os/memory.h"
#include "os/modules.h"

/* Keeps a step's large locals off the stack while the others run. */
#define LOOKUP_STEP __attribute__((noinline)) static

uint32_t jts_lookup_stamp(const jts_runtime *runtime)
{
    return (uint32_t)jts_registry_version(runtime->registry) +
           atomic_load_explicit(&runtime->stacks->native.version, memory_order_acquire);
}

static bool cache_slot_holds(const jts_cache_slot *slot, jts_addr pc)
{
    return atomic_load_explicit(&slot->words[0], memory_order_relaxed) == (uintptr_t)pc;
}

static void cache_write(jts_cache_slot *cache, const jts_pc_info *info)
{
    const size_t words = jts_cache_words(info->row.count);
    if (words > JTS_CACHE_WORDS)
        return;
    const size_t index = jts_cache_index(info->pc);
    jts_cache_slot *slot = &cache[index];
    jts_cache_slot *other = &cache[index ^ 1];
    /* The slot that has been written less, so an empty one first and then each in turn. */
    if (!cache_slot_holds(slot, info->pc) &&
        (cache_slot_holds(other, info->pc) || other->sequence < slot->sequence))
        slot = other;
    uintptr_t sequence = atomic_load_explicit(&slot->sequence, memory_order_relaxed);
    if (sequence & 1 || !atomic_compare_exchange_strong(&slot->sequence, &sequence, sequence + 1))
        return;
    for (size_t i = 0; i < words; i++) {
        uintptr_t word;
        memcpy(&word, (const char *)info + i * sizeof word, sizeof word);
        atomic_store_explicit(&slot->words[i], word, memory_order_release);
    }
    atomic_store_explicit(&slot->sequence, sequence + 2, memory_order_release);
}

static void row_of_guess(const jts_arch *arch, const jts_frame_guess *guess, uint64_t offset,
                         jts_row *row)
{
    jts_row_start(row, arch);
    if (offset < guess->pushed_at)
        return;
    const bool framed = offset >= guess->framed_at;
    row->cfa_reg = (uint8_t)(framed ? guess->fp : arch->sp);
    row->cfa_offset = framed ? guess->fp_depth : guess->depth;
    jts_row_set(row, guess->fp, JTS_PLACE_AT_CFA, guess->fp_offset);
    jts_row_set(row, JTS_REG_RETURN, JTS_PLACE_AT_CFA, guess->return_offset);
}

static jts_frame_guess plain_frame_record(const jts_arch *arch, unsigned fp)
{
    const int32_t word = (int32_t)arch->info.word_bytes;
    return (jts_frame_guess){0, 0, fp, 2 * word, 2 * word, -2 * word, -word};
}

void jts_lookup_frame_record(const jts_arch *arch, jts_row *row)
{
    const jts_frame_guess guess = plain_frame_record(arch, arch->fp);
    row_of_guess(arch, &guess, 0, row);
}

/* Code with no description is taken to keep a frame pointer only if its first bytes set one. */
LOOKUP_STEP void guess_generated_row(const jts_arch *arch, const jts_code_view *code,
                                     jts_pc_info *info)
{
    const jts_addr start = code->info.address + jts_frame_table_site(code->frame).size;
    const jts_addr end = code->info.address + code->info.size;
    const size_t size = (size_t)JTS_MIN(end - start, (jts_addr)JTS_GUESS_BYTES);
    uint8_t bytes[JTS_GUESS_BYTES];
    jts_frame_guess guess = plain_frame_record(arch, arch->fp);
    const jts_guess_kind kind = jts_os_try_copy(bytes, start, size)
                                    ? arch->frames->guess(bytes, size, code->thumb, &guess)
                                    : JTS_GUESS_FRAMED;
    uint8_t next[4] = {0};
    const bool no_frame = (jts_os_try_copy(next, info->pc, (size_t)JTS_MIN(end - info->pc, 4)) &&
                           arch->frames->is_return(next, code->thumb)) ||
                          (info->pc == start && kind != JTS_GUESS_FRAMED);
    info->flags = JTS_PC_GUESSED;
    jts_row_start(&info->row, arch);
    if (kind == JTS_GUESS_FRAMED)
        row_of_guess(arch, &guess, info->pc - start, &info->row);
    else
        info->flags |= kind == JTS_GUESS_LEAF || no_frame ? JTS_PC_LEAF_ONLY : JTS_PC_UNDESCRIBED;
    if (no_frame && kind == JTS_GUESS_FRAMED)
        info->flags |= JTS_PC_AT_RETURN;
}

static bool find_signal_row(const jts_arch *arch, jts_addr return_address, jts_row *row)
{
    uint8_t code[JTS_SIGRETURN_BYTES];
    if (!arch->frames->signal_frame_count || !jts_os_try_copy(code, return_address, sizeof code))
        return false;
    for (size_t i = 0; i < arch->frames->signal_frame_count; i++) {
        const jts_signal_frame *frame = &arch->frames->signal_frames[i];
        if (memcmp(code, frame->code, frame->code_bytes) != 0)
            continue;
        jts_row_start(row, arch);
        row->flags = JTS_ROW_SIGNAL;
        row->base_reg = (uint8_t)arch->sp;
        for (size_t slot = 0; slot < frame->slot_count; slot++)
            if (frame->slots[slot] != JTS_REG_NONE)
                jts_row_set(row, frame->slots[slot], JTS_PLACE_AT_BASE,
                            frame->offset + (int32_t)(slot * arch->info.word_bytes));
        return true;
    }
    return false;
}

LOOKUP_STEP bool find_native_row(jts_runtime *runtime, jts_pc_info *info)
{
    const jts_arch *arch = runtime->arch;
    const jts_machine *machine = runtime->machine;
    if (machine->guest) {
        jts_row_start(&info->row, arch);
        return machine->guest->host_function(machine, info->pc) != 0;
    }
    jts_addr function;
    const bool found =
        jts_native_find(&runtime->stacks->native, arch, info->pc, &info->row, &function);
    /* Some kernels' unwind data for the return from a handler leaves the interrupted frame out. */
    if (found && !(info->row.flags & JTS_ROW_SIGNAL)) {
        if (arch->frames->read_index) { /* which says nothing of prologues */
            info->flags = JTS_PC_GUESSED;
            if (info->pc == function)
                jts_row_start(&info->row, arch);
        }
        return true;
    }
    if (find_signal_row(arch, info->pc + 1, &info->row) ||
        find_signal_row(arch, info->pc, &info->row) || found)
        return true;
    jts_row_start(&info->row, arch);
    if (!jts_os_is_first_frame(info->pc))
        return false;
    jts_row_set(&info->row, JTS_REG_RETURN, JTS_PLACE_NOWHERE, 0);
    return true;
}

static void describe_pc(jts_runtime *runtime, const jts_code_view *code, jts_pc_info *info)
{
    info->flags = 0;
    if (!code) {
        info->kind = JTS_PC_NATIVE;
        if (!find_native_row(runtime, info))
            info->flags = JTS_PC_UNDESCRIBED;
        return;
    }
    info->kind = code->info.kind == JTS_CODE_HOOK_STUB ? JTS_PC_STUB : JTS_PC_GENERATED;
    /* Compiled code that the embedder has named, such as a callback, has its own unwind data. */
    if (!jts_frame_table_row(code->frame, runtime->arch, info->pc - code->info.address,
                             code->info.size, &info->row) &&
        !find_native_row(runtime, info))
        guess_generated_row(runtime->arch, code, info);
}

void jts_lookup_pc(jts_runtime *runtime, jts_addr pc, uint32_t stamp, jts_pc_info *info)
{
    jts_stacks *stacks = runtime->stacks;
    const size_t index = jts_cache_index(pc);
    const bool cached = jts_cache_read(&stacks->cache[index], pc, info) ||
                        jts_cache_read(&stacks->cache[index ^ 1], pc, info);
    if (cached && info->stamp == stamp)
        return;

    /* Most changes leave this address's owner as it was, and then the row still holds. */
    const unsigned ticket = jts_registry_enter(runtime->registry);
    jts_code_view code;
    const bool generated = jts_registry_find(runtime->registry, pc, &code);
    const uint32_t owner =
        generated ? (uint32_t)jts_hash_int(jts_hash_int(code.info.id) ^ code.info.address) | 1
                  : atomic_load(&stacks->native.version) << 1;
    const bool holds = cached && info->owner == owner;
    info->pc = pc;
    info->stamp = stamp;
    info->owner = owner;
    if (!holds)
        describe_pc(runtime, generated ? &code : NULL, info);
    jts_registry_leave(runtime->registry, ticket);
    /* A simulator may bind a trampoline here later, which the stamp would not show. */
    if (generated || !runtime->machine->guest)
        cache_write(stacks->cache, info);
}

bool jts_lookup_call(const jts_arch *arch, jts_addr return_address, jts_addr *target)
{
    uint8_t code[JTS_CALL_BYTES] = {0};
    const jts_addr end = return_address & ~arch->mode_bits;
    /* The call may be the first instruction of a mapping. */
    const size_t in_page = (size_t)((end - 1) % 4096) + 1;
    return (jts_os_try_copy(code, end - sizeof code, sizeof code) ||
            (in_page < sizeof code &&
             jts_os_try_copy(code + sizeof code - in_page, end - in_page, in_page))) &&
           arch->frames->ends_in_call(code, return_address, target);
}

bool jts_lookup_in_call(jts_runtime *runtime, jts_addr return_address, jts_pc_info *info)
{
    if (!(info->flags & JTS_PC_CALL_CHECKED)) {
        jts_addr target;
        const bool in_call = jts_lookup_call(runtime->arch, return_address, &target);
        info->flags |= in_call ? JTS_PC_CALL_CHECKED | JTS_PC_IN_CALL : JTS_PC_CALL_CHECKED;
        if (info->kind != JTS_PC_NATIVE || !runtime->machine->guest)
            cache_write(runtime->stacks->cache, info);
    }
    return info->flags & JTS_PC_IN_CALL;
}
