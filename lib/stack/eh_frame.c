/* Writes a frame description as DWARF call-frame information. */
#include "stack/eh_frame.h"

#include "arch/frames.h"
#include "base/error.h"
#include "hook/hooks.h"
#include "stack/dwarf.h"
#include "stack/state.h"

#include <stdlib.h>

static void eh_put_byte(jts_writer *out, unsigned byte)
{
    jts_put_int(out, byte, 1);
}

static void eh_put_step(jts_writer *out, const jts_arch *arch, const jts_frame_step *step)
{
    const unsigned column = step->reg == JTS_REG_RETURN ? arch->frames->return_column : step->reg;
    const int32_t words = step->value / -(int32_t)arch->info.word_bytes;
    /* The link register's column belongs to the return address. */
    if (step->reg == arch->link && step->rule != JTS_FRAME_CFA)
        return;
    if (step->rule == JTS_FRAME_CFA && step->value >= 0) {
        eh_put_byte(out, JTS_DW_CFA_DEF_CFA);
        jts_put_uleb(out, column);
        jts_put_uleb(out, (uint64_t)step->value);
    } else if (step->rule == JTS_FRAME_CFA) {
        eh_put_byte(out, JTS_DW_CFA_DEF_CFA_SF);
        jts_put_uleb(out, column);
        jts_put_sleb(out, words);
    } else if (step->rule == JTS_FRAME_SAVED && words >= 0 && column < 64) {
        eh_put_byte(out, JTS_DW_CFA_OFFSET | column);
        jts_put_uleb(out, (uint64_t)words);
    } else if (step->rule == JTS_FRAME_SAVED) {
        eh_put_byte(out, JTS_DW_CFA_OFFSET_EXTENDED_SF);
        jts_put_uleb(out, column);
        jts_put_sleb(out, words);
    } else if (step->rule == JTS_FRAME_MOVED) {
        eh_put_byte(out, JTS_DW_CFA_REGISTER);
        jts_put_uleb(out, column);
        jts_put_uleb(out, (uint64_t)step->value);
    } else if (step->rule == JTS_FRAME_SIGNED) {
        eh_put_byte(out, JTS_DW_CFA_NEGATE_RA_STATE);
    } else if (step->reg == JTS_REG_RETURN && arch->link == JTS_REG_NONE) {
        /* libgcc takes a restore to mean "unsaved", whatever the CIE says. */
        eh_put_byte(out, JTS_DW_CFA_OFFSET | column);
        jts_put_uleb(out, 1);
    } else if (column < 64) {
        eh_put_byte(out, JTS_DW_CFA_RESTORE | column);
    } else {
        eh_put_byte(out, JTS_DW_CFA_RESTORE_EXTENDED);
        jts_put_uleb(out, column);
    }
}

static void eh_put_advance(jts_writer *out, uint64_t distance)
{
    if (distance >= 64) {
        const unsigned order = distance > UINT16_MAX ? 2 : distance > UINT8_MAX;
        eh_put_byte(out, JTS_DW_CFA_ADVANCE_LOC1 + order);
        jts_put_int(out, distance, 1u << order);
    } else if (distance) {
        eh_put_byte(out, JTS_DW_CFA_ADVANCE_LOC | (unsigned)distance);
    }
}

/* The exit thunk takes no stack, but libgcc tells frames apart by their CFA. So the thunk's is one
 * byte higher than the truth, and the caller's sp has a rule of its own. */
static void eh_put_hooked_row(jts_writer *out, const jts_runtime *runtime, const jts_row *row)
{
    const jts_arch *arch = runtime->arch;
    const bool raised = row->cfa_reg == arch->sp && !row->cfa_offset && !row->count;
    eh_put_step(out, arch,
                &(jts_frame_step){0, JTS_FRAME_CFA, row->cfa_reg, row->cfa_offset + raised});
    if (raised) {
        eh_put_byte(out, JTS_DW_CFA_VAL_EXPRESSION);
        jts_put_uleb(out, arch->sp);
        jts_put_uleb(out, 2);
        eh_put_byte(out, JTS_DW_OP_BREG0 + arch->sp);
        jts_put_sleb(out, 0);
    }
    eh_put_byte(out, JTS_DW_CFA_EXPRESSION);
    jts_put_uleb(out, arch->frames->return_column);
    jts_put_int(out, 0, 2); /* its length, as a LEB128 of two bytes */
    const size_t start = out->size;
    eh_put_byte(out, JTS_DW_OP_CONSTS);
    jts_put_sleb(out, jts_rule_value(row->return_rule) - raised);
    eh_put_byte(out, JTS_DW_OP_PLUS);
    jts_hooks_put_resolve_expression(runtime, out);
    const size_t length = out->size - start;
    jts_patch_int(out, start - 2, (length & 0x7f) | 0x80 | length >> 7 << 8, 2);
}

static void eh_put_row(jts_writer *out, const jts_runtime *runtime, const jts_row *before,
                       const jts_row *row)
{
    const jts_arch *arch = runtime->arch;
    if (jts_row_may_be_hooked(before)) {
        eh_put_step(out, arch,
                    &(jts_frame_step){0, JTS_FRAME_CFA, before->cfa_reg, before->cfa_offset});
        eh_put_step(out, arch, &(jts_frame_step){0, JTS_FRAME_RESTORED, arch->sp, 0});
    }
    jts_frame_step steps[JTS_ROW_MAX_CHANGES];
    const size_t count = jts_row_diff(before, row, arch, 0, steps);
    for (size_t i = 0; i < count; i++)
        eh_put_step(out, arch, &steps[i]);
    if (jts_row_may_be_hooked(row))
        eh_put_hooked_row(out, runtime, row);
}

static void eh_put_rows(jts_writer *out, const jts_runtime *runtime, const jts_code *code)
{
    const jts_arch *arch = runtime->arch;
    const jts_site site = code->entry_site;
    jts_row_cursor cursor;
    jts_rows_open(&cursor, arch, site.size ? jts_site_frame(runtime, site) : NULL, code->frame,
                  site.size, code->size);
    jts_row before = cursor.row;
    for (uint64_t at = 0, written = 0, next; at < code->size; written = at, at = next) {
        next = jts_rows_seek(&cursor, at);
        eh_put_advance(out, at - written);
        eh_put_row(out, runtime, &before, &cursor.row);
        before = cursor.row;
    }
}

static void eh_close_record(jts_writer *out, const jts_arch *arch, size_t start)
{
    jts_put_padding(out, arch->info.word_bytes, JTS_DW_CFA_NOP);
    jts_patch_int(out, start, out->size - start - 4, 4);
}

static void eh_put_cie(jts_writer *out, const jts_arch *arch, bool relative, uintptr_t personality)
{
    jts_put_int(out, 0, 8); /* the length and the id */
    eh_put_byte(out, 1);    /* version */
    jts_put_string(out, personality ? "zPR" : "zR");
    jts_put_uleb(out, 1); /* code factor */
    jts_put_sleb(out, -(int64_t)arch->info.word_bytes);
    eh_put_byte(out, arch->frames->return_column);
    jts_put_uleb(out, personality ? 2 + sizeof personality : 1); /* bytes of augmentation */
    if (personality) {
        eh_put_byte(out, JTS_DW_PE_ABSPTR);
        jts_put_int(out, personality, sizeof personality);
    }
    eh_put_byte(out, relative ? JTS_DW_PE_PCREL | JTS_DW_PE_SDATA4 : JTS_DW_PE_ABSPTR);
    const bool pushes = arch->link == JTS_REG_NONE;
    const int32_t pushed = pushes ? (int32_t)arch->info.word_bytes : 0;
    eh_put_step(out, arch, &(jts_frame_step){0, JTS_FRAME_CFA, arch->sp, pushed});
    if (pushes)
        eh_put_step(out, arch, &(jts_frame_step){0, JTS_FRAME_SAVED, JTS_REG_RETURN, -pushed});
    eh_close_record(out, arch, 0);
}

size_t jts_eh_frame_put(jts_writer *out, const jts_runtime *runtime, const jts_code *code,
                        jts_addr address, uintptr_t personality)
{
    const jts_arch *arch = runtime->arch;
    eh_put_cie(out, arch, address != 0, personality);
    const size_t fde = out->size;
    const size_t pointer_bytes = address ? 4 : arch->info.word_bytes;
    jts_put_int(out, 0, 4);
    jts_put_int(out, out->size, 4); /* back to the CIE */
    jts_put_int(out, code->address - (address ? address + out->size : 0), pointer_bytes);
    jts_put_int(out, code->size, pointer_bytes);
    jts_put_uleb(out, 0); /* bytes of augmentation */
    eh_put_rows(out, runtime, code);
    eh_close_record(out, arch, fde);
    jts_put_int(out, 0, 4);
    return fde;
}

static void eh_put_header(jts_writer *out, const jts_code *code, jts_addr address, size_t fde)
{
    const uint64_t header = out->size;
    eh_put_byte(out, 1); /* version */
    eh_put_byte(out, JTS_DW_PE_PCREL | JTS_DW_PE_SDATA4);
    eh_put_byte(out, JTS_DW_PE_UDATA4);
    eh_put_byte(out, JTS_DW_PE_DATAREL | JTS_DW_PE_SDATA4);
    jts_put_int(out, -(uint64_t)out->size, 4); /* back to .eh_frame */
    jts_put_int(out, 1, 4);                    /* one function */
    jts_put_int(out, code->address - address - header, 4);
    jts_put_int(out, fde - header, 4);
}

static jts_status eh_put_section(jts_writer *out, jts_steps *steps, const jts_runtime *runtime,
                                 const jts_code *code, jts_addr address)
{
    JTS_TRY(jts_frame_expand(runtime->arch, code->frame, steps));
    const jts_frame frame = {.steps = steps->items, .count = steps->count};
    uint64_t least_size;
    JTS_TRY(jts_frame_check(runtime->arch, &frame, code->kind == JTS_CODE_HOOK_STUB, &least_size));
    JTS_TRY(jts_frame_check_size(code, least_size));
    jts_code expanded = *code;
    expanded.frame = &frame;
    const size_t fde = jts_eh_frame_put(out, runtime, &expanded, address, 0);
    if (address)
        eh_put_header(out, code, address, fde);
    return jts_writer_finish(out);
}

jts_status jts_eh_frame_write(jts_runtime *runtime, const jts_code *code, jts_addr address,
                              void *buffer, size_t capacity, size_t *size)
{
    if (!runtime || !code || !size)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "the runtime, the code or the place for the size is NULL");
    if (!code->frame)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "code with no frame description has no unwind data");
    const jts_addr distance = JTS_MAX(address, code->address) - JTS_MIN(address, code->address);
    if (address && runtime->arch->info.word_bytes > 4 && distance > INT32_MAX)
        return JTS_FAIL(JTS_ERR_LIMIT, "the unwind data would be more than 2 GiB from its code");
    jts_writer section = {0};
    jts_steps steps = {0};
    jts_status status = eh_put_section(&section, &steps, runtime, code, address);
    if (status == JTS_OK) {
        *size = section.size;
        jts_writer copy = jts_writer_over(buffer, capacity);
        jts_put(&copy, section.bytes, section.size);
        status = jts_writer_finish(&copy);
    }
    free(steps.items);
    jts_writer_free(&section);
    return status;
}
