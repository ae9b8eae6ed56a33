/* The walker's slow paths: stacks with unknown bounds, and frames that nothing describes. */
#include "stack/walk.h"

#include "arch/frames.h"
#include "code/registry.h"

enum { BELOW_SP_BYTES = 512, MOST_FRAME_BYTES = 128 << 10, MOST_UNBOUNDED_SEARCH_BYTES = 8 << 10 };

static bool use_stack_bounds(jts_walk *walk, jts_addr sp, jts_addr low, jts_addr high)
{
    if (sp < low || sp > high || high - low < walk->word_bytes)
        return false;
    /* Further down, a stack that grows on demand may not be mapped yet. */
    walk->low = sp - JTS_MIN(sp - low, (jts_addr)BELOW_SP_BYTES);
    walk->span = high - walk->low - walk->word_bytes + 1;
    return true;
}

void jts_walk_find_stack(jts_walk *walk, jts_addr sp)
{
    const jts_machine *machine = walk->runtime->machine;
    const jts_stack_thread *thread = &jts_machine_block(machine)->stack;
    jts_addr low = thread->low;
    jts_addr high = thread->high;
    if (machine->guest)
        machine->guest->stack(machine, &low, &high);
    if (!use_stack_bounds(walk, sp, thread->fibre_low, thread->fibre_high) &&
        !use_stack_bounds(walk, sp, low, high))
        walk->span = 0;
}

bool jts_walk_read_unbounded(jts_walk *walk, jts_addr address, jts_addr *value)
{
    const jts_addr start = address & ~(jts_addr)(JTS_WALK_WINDOW_BYTES - 1);
    if (walk->span || !start || address % walk->word_bytes)
        return false;
    if (start != walk->window_start) {
        walk->window_start = jts_os_try_copy(walk->window, start, sizeof walk->window) ? start : 0;
        if (!walk->window_start)
            return false;
    }
    *value = jts_walk_load(jts_address(walk->window) + (address - start), walk->word_bytes);
    return true;
}

static bool returns_to_generated_code(const jts_walk *walk, jts_addr return_address)
{
    jts_addr target;
    return_address &= walk->arch->frames->address_mask;
    return jts_code_lookup(walk->runtime, (return_address & walk->address_mask) - 1, NULL, NULL,
                           0) &&
           jts_lookup_call(walk->arch, return_address, &target);
}

/* Makes a row that leads to the caller of the next exit frame within `bytes` of sp. */
static bool find_exit_frame(jts_walk *walk, jts_addr bytes)
{
    if (!atomic_load_explicit(&walk->runtime->stacks->has_exit_frames, memory_order_relaxed))
        return false;
    const jts_arch *arch = walk->arch;
    const int32_t word = (int32_t)walk->word_bytes;
    const jts_addr sp = walk->regs.general[walk->sp];
    const jts_addr limit = sp + (walk->span ? bytes : JTS_MIN(bytes, MOST_UNBOUNDED_SEARCH_BYTES));
    jts_addr value;
    for (jts_addr at = sp; at < limit && jts_walk_read(walk, at, &value); at += walk->word_bytes) {
        const jts_addr cfa = at + JTS_EXIT_RECORD_WORDS * walk->word_bytes;
        jts_addr location = cfa - walk->word_bytes;
        if (value != JTS_EXIT_MARKER || !jts_walk_read_return(walk, &location, &value) ||
            !returns_to_generated_code(walk, value) ||
            !jts_walk_read(walk, at + walk->word_bytes, &walk->c_function))
            continue;
        jts_row *row = &walk->here.row;
        jts_lookup_frame_record(arch, row);
        row->cfa_reg = (uint8_t)arch->sp;
        row->cfa_offset = (int32_t)(cfa - sp);
        if (arch->frames->exit_second_fp != JTS_REG_NONE)
            jts_row_set(row, arch->frames->exit_second_fp, JTS_PLACE_AT_CFA,
                        -(JTS_EXIT_RECORD_WORDS + 1) * word);
        return true;
    }
    return false;
}

/* Whether the walk is in a veneer or PLT entry that was called just now. */
static bool is_in_veneer(jts_walk *walk)
{
    enum { VENEER_BYTES = 16 };
    const jts_arch *arch = walk->arch;
    jts_addr return_address;
    jts_addr target;
    if (arch->link != JTS_REG_NONE)
        return_address = walk->regs.general[arch->link];
    else if (!jts_walk_read(walk, walk->regs.general[arch->sp], &return_address))
        return false;
    return jts_lookup_call(arch, return_address & arch->frames->address_mask, &target) &&
           walk->regs.pc - target < VENEER_BYTES;
}

bool jts_walk_recover(jts_walk *walk)
{
    const jts_arch *arch = walk->arch;
    jts_row *row = &walk->here.row;
    walk->doubtful = true;
    jts_row_start(row, arch);
    if (walk->interrupted && is_in_veneer(walk))
        return true;
    if (walk->here.kind != JTS_PC_NATIVE)
        return false;

    /* An exit frame beyond the nearest frame record may belong to another call. */
    const jts_addr sp = walk->regs.general[arch->sp];
    const jts_addr fp = walk->regs.general[arch->fp];
    const bool has_record = arch->frames->records_are_uniform && fp - sp < MOST_FRAME_BYTES;
    if (find_exit_frame(walk, has_record ? fp - sp : MOST_FRAME_BYTES))
        return true;
    if (walk->interrupted && arch->link != JTS_REG_NONE &&
        returns_to_generated_code(walk, walk->regs.general[arch->link]))
        return true;
    jts_lookup_frame_record(arch, row);
    return has_record;
}

jts_walk_stop jts_walk_dead_end(jts_walk *walk)
{
    enum { MOST_OUTER_BYTES = 32 << 10, LOWEST_CODE = 4096 };
    const jts_addr sp = walk->regs.general[walk->sp];
    const jts_addr end = walk->low + walk->span;
    /* Where .eh_frame is the rule, the frames that start a thread have it. */
    if (!walk->arch->frames->read_index || walk->here.kind != JTS_PC_NATIVE || walk->interrupted ||
        !walk->span || end - sp > MOST_OUTER_BYTES)
        return JTS_WALK_UNKNOWN_CODE;
    for (jts_addr at = sp; at < end; at += walk->word_bytes) {
        jts_addr location = at;
        jts_addr value;
        if (!jts_walk_read_return(walk, &location, &value) ||
            (value >= LOWEST_CODE && returns_to_generated_code(walk, value)))
            return JTS_WALK_UNKNOWN_CODE;
    }
    return JTS_WALK_ONLY_C_LEFT;
}

bool jts_walk_is_truncated(jts_walk_stop stop)
{
    return stop != JTS_WALK_COMPLETE && stop != JTS_WALK_ONLY_C_LEFT;
}
