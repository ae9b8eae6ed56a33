#include "arch/x86/saves.h"

enum {
    X86_ARGUMENT_BYTES = 12,
    X86_X87_BYTES = 112, /* the status word, then what fnsave writes */
    X86_X87_TOP = 0x38,  /* in the status word's high byte; zero while the stack is empty */
    X86_LEGACY_BYTES = 512,
    X86_XSAVE_HEADER_BYTES = 64,
    X86_XSAVE_AVX = 0x07,
    X86_XSAVE_AVX_BYTES = 832,
    X86_XSAVE_AVX512 = 0xe7,
    X86_XSAVE_AVX512_BYTES = 2688
};

static unsigned x86_vector_bytes(const jts_saves *saves, unsigned reg)
{
    return reg < 16 ? JTS_MAX(saves->live.vector_bytes, 16u) : 64;
}

static int32_t x86_area_alignment(const jts_saves *saves)
{
    return (int32_t)(saves->live.vector_bytes > 16 ? 64 : 16);
}

static int32_t x86_vectors_size(const jts_saves *saves)
{
    const unsigned width = saves->live.vector_bytes;
    if (saves->everything)
        return width == 64   ? X86_XSAVE_AVX512_BYTES
               : width == 32 ? X86_XSAVE_AVX_BYTES
                             : X86_LEGACY_BYTES;
    unsigned size = 0;
    for (unsigned reg = 0; reg < 32; reg++)
        size += saves->live.vector >> reg & 1 ? x86_vector_bytes(saves, reg) : 0;
    return (int32_t)size;
}

static void x86_lay_out_frame(jts_x86_frame *frame)
{
    const jts_saves *saves = &frame->saves;
    frame->cfa = (3 - frame->in_thunk + saves->live.flags) * frame->word;
    frame->errno_at = frame->a.wide ? 0 : X86_ARGUMENT_BYTES;
    frame->x87_at = frame->errno_at + (saves->everything ? 4 : 0);
    const int32_t end = frame->x87_at + (saves->live.x87 ? X86_X87_BYTES : 0);
    frame->vectors_at = (end + x86_area_alignment(saves) - 1) & -x86_area_alignment(saves);
    frame->area_bytes = frame->vectors_at + x86_vectors_size(saves);
}

jts_x86_frame jts_x86_open_frame(jts_stub_code *code, bool in_thunk)
{
    const jts_arch *arch = code->machine->arch;
    jts_x86_frame frame = {.code = code,
                           .a = {&code->out, arch->info.word_bytes == 8},
                           .saves = in_thunk ? code->plan->at_thunk : code->plan->at_site,
                           .in_thunk = in_thunk,
                           .word = (int32_t)arch->info.word_bytes};
    frame.saves.live.general |= in_thunk ? 0 : 1u << JTS_AX;
    frame.saves.live.x87 &= !frame.saves.everything;
    x86_lay_out_frame(&frame);
    const jts_x86 *a = &frame.a;
    if (frame.saves.live.flags) {
        jts_x86_plain(a, JTS_X86_PUSHF);
        jts_stub_cfa_from_sp(code, frame.cfa - frame.word);
    }
    jts_x86_push(a, JTS_BP);
    jts_stub_cfa_from_sp(code, frame.cfa);
    jts_stub_step(code, JTS_FRAME_SAVED, arch->fp, -frame.cfa);
    jts_x86_mov(a, JTS_BP, JTS_SP);
    jts_stub_step(code, JTS_FRAME_CFA, arch->fp, frame.cfa);
    for (unsigned reg = 0; reg < arch->general_count; reg++)
        if (frame.saves.live.general >> reg & 1)
            jts_x86_push(a, jts_x86_register(a, reg));
    return frame;
}

void jts_x86_close_frame(jts_x86_frame *frame)
{
    const jts_arch *arch = frame->code->machine->arch;
    int32_t at = 0;
    for (unsigned reg = 0; reg < arch->general_count; reg++)
        if (frame->saves.live.general >> reg & 1)
            jts_x86_load(&frame->a, jts_x86_register(&frame->a, reg), JTS_BP, at -= frame->word);
    jts_x86_plain(&frame->a, JTS_X86_LEAVE);
    jts_stub_cfa_from_sp(frame->code, frame->cfa - frame->word);
    jts_stub_step(frame->code, JTS_FRAME_RESTORED, arch->fp, 0);
}

void jts_x86_pop_flags(jts_x86_frame *frame)
{
    if (frame->saves.live.flags) {
        jts_x86_plain(&frame->a, JTS_X86_POPF);
        jts_stub_cfa_from_sp(frame->code, frame->cfa - 2 * frame->word);
    }
}

void jts_x86_resume_frame(jts_x86_frame *frame)
{
    const unsigned fp = frame->code->machine->arch->fp;
    jts_stub_step(frame->code, JTS_FRAME_CFA, fp, frame->cfa);
    jts_stub_step(frame->code, JTS_FRAME_SAVED, fp, -frame->cfa);
    jts_stub_step(frame->code, JTS_FRAME_SAVED, JTS_REG_RETURN,
                  (frame->in_thunk ? JTS_THUNK_KEY : 0) - frame->word);
}

void jts_x86_reserve_area(jts_x86_frame *frame)
{
    if (frame->area_bytes)
        jts_x86_alu_imm(&frame->a, JTS_X86_SUB, JTS_SP, frame->area_bytes);
    jts_x86_alu_imm(&frame->a, JTS_X86_AND, JTS_SP, -x86_area_alignment(&frame->saves));
}

static void x86_transfer_vectors(const jts_x86_frame *frame, bool load)
{
    int32_t at = frame->vectors_at;
    for (unsigned reg = 0; reg < 32; reg++) {
        if (!(frame->saves.live.vector >> reg & 1))
            continue;
        const unsigned bytes = x86_vector_bytes(&frame->saves, reg);
        if (load)
            jts_x86_load_vector(&frame->a, reg, bytes, JTS_SP, at);
        else
            jts_x86_store_vector(&frame->a, JTS_SP, at, reg, bytes);
        at += (int32_t)bytes;
    }
}

/* edx is the mask's upper half, where no bit names a component that a process can enable. */
static void x86_transfer_extended(const jts_x86_frame *frame, jts_x86_memory_op op)
{
    const bool avx512 = frame->saves.live.vector_bytes == 64;
    jts_x86_mov_imm(&frame->a, JTS_AX, avx512 ? X86_XSAVE_AVX512 : X86_XSAVE_AVX);
    jts_x86_memory(&frame->a, op, JTS_SP, frame->vectors_at);
}

/* Unlike a load of each register, xrstor leaves unused upper halves marked as such, and the SSE
 * code that follows runs at full speed. */
static void x86_save_everything(const jts_x86_frame *frame)
{
    const jts_x86 *a = &frame->a;
    if (frame->saves.live.vector_bytes > 16) {
        const bool compact = frame->code->machine->cpu.compact_save;
        /* xrstor faults unless the parts of the header that the save leaves alone are zero. */
        const int32_t header = frame->vectors_at + X86_LEGACY_BYTES;
        const int32_t end = compact ? X86_XSAVE_HEADER_BYTES : 24;
        for (int32_t at = compact ? 16 : 0; at < end; at += frame->word)
            jts_x86_store_imm(a, JTS_SP, header + at, 0);
        x86_transfer_extended(frame, compact ? JTS_X86_XSAVEC : JTS_X86_XSAVE);
    } else {
        jts_x86_memory(a, JTS_X86_FXSAVE, JTS_SP, frame->vectors_at);
    }
    jts_x86_emms(a); /* C expects an empty x87 stack */
    jts_x86_load32(a, JTS_AX, JTS_X86_THREAD, frame->code->machine->errno_offset);
    jts_x86_store32(a, JTS_SP, frame->errno_at, JTS_AX);
}

static void x86_restore_everything(const jts_x86_frame *frame)
{
    jts_x86_load32(&frame->a, JTS_AX, JTS_SP, frame->errno_at);
    jts_x86_store32(&frame->a, JTS_X86_THREAD, frame->code->machine->errno_offset, JTS_AX);
    if (frame->saves.live.vector_bytes > 16)
        x86_transfer_extended(frame, JTS_X86_XRSTOR);
    else
        jts_x86_memory(&frame->a, JTS_X86_FXRSTOR, JTS_SP, frame->vectors_at);
}

static void x86_detour_if_x87_is_used(jts_x86_frame *frame, jts_x86_memory_op op)
{
    jts_x86_test_byte(&frame->a, JTS_SP, frame->x87_at + 1, X86_X87_TOP);
    frame->detours[frame->detour_count++] =
        (jts_x86_detour){jts_x86_jcc(&frame->a, JTS_X86_NOT_EQUAL), op};
}

void jts_x86_save_state(jts_x86_frame *frame)
{
    if (frame->saves.live.flags)
        jts_x86_plain(&frame->a, JTS_X86_CLD);
    if (frame->saves.everything)
        x86_save_everything(frame);
    else
        x86_transfer_vectors(frame, false);
    if (frame->saves.live.x87) {
        jts_x86_memory(&frame->a, JTS_X86_FNSTSW, JTS_SP, frame->x87_at);
        x86_detour_if_x87_is_used(frame, JTS_X86_FNSAVE);
    }
}

void jts_x86_restore_state(jts_x86_frame *frame)
{
    if (frame->saves.live.x87)
        x86_detour_if_x87_is_used(frame, JTS_X86_FRSTOR);
    if (frame->saves.everything)
        x86_restore_everything(frame);
    else
        x86_transfer_vectors(frame, true);
}

void jts_x86_put_detours(jts_x86_frame *frame)
{
    if (frame->detour_count)
        jts_x86_resume_frame(frame);
    for (size_t i = 0; i < frame->detour_count; i++) {
        const jts_x86_detour *detour = &frame->detours[i];
        jts_x86_link(&frame->a, detour->branch, frame->a.out->size);
        jts_x86_memory(&frame->a, detour->op, JTS_SP, frame->x87_at + 4);
        jts_x86_link(&frame->a, jts_x86_jmp(&frame->a), detour->branch);
    }
}
