/* Checks steps, and reads rows from them. */
#include "stack/describe.h"

#include "arch/frames.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static const char *fault_in_slot(const jts_arch *arch, int32_t offset)
{
    if (offset % (int32_t)arch->info.word_bytes)
        return "names a stack slot that is not aligned to a word";
    if (offset > JTS_RULE_MAX_VALUE || offset < -JTS_RULE_MAX_VALUE)
        return "names a stack slot more than 8 MiB from the CFA";
    return NULL;
}

static const char *fault_in_vector_step(const jts_arch *arch, const jts_frame_step *step)
{
    if (step->rule == JTS_FRAME_MOVED)
        return "moves a vector register, which can only be saved and restored";
    if (step->rule == JTS_FRAME_RESTORED)
        return NULL;
    return step->value > -JTS_SAVED_VECTOR_BYTES ? "saves a vector register outside the frame"
                                                 : fault_in_slot(arch, step->value);
}

/* What is wrong with the step by itself, or NULL. */
static const char *fault_in_step(const jts_arch *arch, const jts_frame_step *step, bool has_kept)
{
    static const char no_such_register[] = "names a register that the ISA does not have";
    const bool general = step->reg < arch->general_count;
    switch (step->rule) {
    case JTS_FRAME_CFA:
        if (!general)
            return no_such_register;
        if (step->value >= 0)
            return NULL;
        return step->reg == arch->sp ? "puts the CFA below sp" : fault_in_slot(arch, step->value);
    case JTS_FRAME_SAVED:
    case JTS_FRAME_MOVED:
    case JTS_FRAME_RESTORED:
        if (jts_is_vector(arch, step->reg))
            return fault_in_vector_step(arch, step);
        if (!general && step->reg != JTS_REG_RETURN)
            return no_such_register;
        if (step->reg == arch->sp)
            return "gives sp a place, though the caller's sp is the CFA";
        if (step->rule == JTS_FRAME_MOVED && (uint32_t)step->value >= arch->general_count)
            return no_such_register;
        return step->rule == JTS_FRAME_SAVED ? fault_in_slot(arch, step->value) : NULL;
    case JTS_FRAME_SIGNED:
        return arch->frames->signs_returns ? NULL : "signs a return address, which the ISA cannot";
    case JTS_FRAME_REMEMBER:
        return NULL;
    case JTS_FRAME_RECALL:
        return has_kept ? NULL : "recalls a state, but none was remembered";
    case JTS_FRAME_EXIT:
        return fault_in_slot(arch, step->value);
    }
    return "has an unknown rule";
}

static bool rule_is_within(jts_rule rule, int32_t slot, uint32_t bytes)
{
    return jts_rule_place(rule) == JTS_PLACE_AT_CFA &&
           (uint32_t)(jts_rule_value(rule) - slot) < bytes;
}

/* Whether the return address, or one of the first `count` rules, has its place in the slot. */
static bool slot_is_taken(const jts_row *row, unsigned count, int32_t slot, uint32_t bytes)
{
    bool taken = rule_is_within(row->return_rule, slot, bytes);
    for (unsigned i = 0; i < count; i++)
        taken |= rule_is_within(row->rules[i], slot, bytes);
    return taken;
}

static bool row_shares_a_slot(const jts_row *row)
{
    bool shares = false;
    for (unsigned i = 0; i < row->count; i++)
        shares |= jts_rule_place(row->rules[i]) == JTS_PLACE_AT_CFA &&
                  slot_is_taken(row, i, jts_rule_value(row->rules[i]), 1);
    static const int32_t no_vectors[JTS_SAVED_VECTORS];
    if (!memcmp(row->vectors, no_vectors, sizeof no_vectors))
        return shares;
    for (unsigned i = 0; i < JTS_SAVED_VECTORS; i++) {
        if (!row->vectors[i])
            continue;
        shares |= slot_is_taken(row, row->count, row->vectors[i], JTS_SAVED_VECTOR_BYTES);
        for (unsigned j = 0; j < i; j++)
            shares |= abs(row->vectors[i] - row->vectors[j]) < JTS_SAVED_VECTOR_BYTES;
    }
    return shares;
}

/* What is wrong with the state that all of an instruction's steps leave, or NULL. */
static const char *fault_in_row(const jts_arch *arch, const jts_row *row)
{
    if (row->cfa_reg == arch->sp && jts_rule_place(row->return_rule) == JTS_PLACE_AT_CFA &&
        (int64_t)row->cfa_offset + jts_rule_value(row->return_rule) < 0)
        return "leaves the return address below sp";
    return row_shares_a_slot(row) ? "leaves two registers in one stack slot" : NULL;
}

jts_status jts_frame_check(const jts_arch *arch, const jts_frame *frame, bool is_hook_stub,
                           uint64_t *least_size)
{
    jts_row row;
    jts_row kept;
    jts_row_start(&row, arch);
    jts_row_start(&kept, arch);
    bool has_kept = false;
    int64_t head = 0;
    int64_t tail = 0;
    for (size_t i = 0; i < frame->count; i++) {
        const jts_frame_step *step = &frame->steps[i];
        jts_frame_step plain = *step;
        if (is_hook_stub && plain.rule == JTS_FRAME_SAVED && plain.reg == JTS_REG_RETURN)
            plain.value &= ~1; /* see jts_row_may_be_hooked */
        const char *fault = fault_in_step(arch, &plain, has_kept);
        /* Unsigned, offsets from the end follow those from the start. */
        if (i && (uint32_t)step->offset < (uint32_t)step[-1].offset)
            fault = "comes before the step that precedes it";
        if (!fault) {
            jts_row_apply(&row, &kept, arch, step);
            if (!is_hook_stub && (i + 1 == frame->count || step[1].offset != step->offset))
                fault = fault_in_row(arch, &row);
        }
        if (fault)
            return JTS_FAIL(JTS_ERR_ARGUMENT, "frame step %zu, at offset %d, %s", i,
                            (int)step->offset, fault);
        has_kept |= step->rule == JTS_FRAME_REMEMBER;
        head = JTS_MAX(head, step->offset);
        tail = JTS_MIN(tail, step->offset);
    }
    *least_size = (uint64_t)(head - tail);
    return JTS_OK;
}

jts_status jts_frame_check_size(const jts_code *code, uint64_t least_size)
{
    const uint64_t needed = code->entry_site.size + least_size;
    if (code->size < needed)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "the frame description needs %llu bytes of code, but there are %zu",
                        (unsigned long long)needed, code->size);
    return JTS_OK;
}

void jts_rows_open(jts_row_cursor *cursor, const jts_arch *arch, const jts_frame *site_frame,
                   const jts_frame *frame, uint64_t site_size, uint64_t code_size)
{
    static const jts_frame no_steps;
    cursor->arch = arch;
    cursor->site_frame = site_frame ? site_frame : &no_steps;
    cursor->frame = frame ? frame : &no_steps;
    cursor->site_size = site_size;
    cursor->code_size = code_size;
    cursor->next = 0;
    jts_row_start(&cursor->row, arch);
}

uint64_t jts_rows_seek(jts_row_cursor *cursor, uint64_t offset)
{
    const size_t site_count = cursor->site_frame->count;
    for (; cursor->next < site_count + cursor->frame->count; cursor->next++) {
        const bool in_site = cursor->next < site_count;
        const jts_frame_step *step = in_site ? &cursor->site_frame->steps[cursor->next]
                                             : &cursor->frame->steps[cursor->next - site_count];
        const uint64_t start = in_site ? 0 : cursor->site_size;
        const uint64_t end = in_site ? cursor->site_size : cursor->code_size;
        const uint64_t at = (step->offset < 0 ? end : start) + (uint64_t)step->offset;
        if (at > offset)
            return at;
        jts_row_apply(&cursor->row, &cursor->kept, cursor->arch, step);
    }
    return UINT64_MAX;
}
