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
    X86_XSAVE_AVX512_BYTES = 2688,
    X86_IN_USE_X87_OR_UPPER = 0x45,
    X86_X87_RESET_WORDS = 0x037f, /* the control word, with a status word of zero above it */
    X86_PLAIN_MXCSR_AT = 64,      /* after the mask registers */
    X86_PLAIN_VECTORS_AT = 128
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
    frame->in_use_at = frame->errno_at + 4;
    frame->x87_at = frame->errno_at + (saves->everything ? 8 : 0);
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
    if (!in_thunk) {
        frame.saves.live.general &= ~(1u << JTS_AX);
        frame.saves.live.general |= (uint32_t)!jts_x86_keeps_side_stack(code) << JTS_AX;
    }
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

/* edx is the mask's upper half, where Linux enables no component, so it may hold anything. */
static void x86_transfer_extended(const jts_x86_frame *frame, jts_x86_memory_op op)
{
    const bool avx512 = frame->saves.live.vector_bytes == 64;
    jts_x86_mov_imm(&frame->a, JTS_AX, avx512 ? X86_XSAVE_AVX512 : X86_XSAVE_AVX);
    jts_x86_memory(&frame->a, op, JTS_SP, frame->vectors_at);
}

static void x86_save_by_processor(const jts_x86_frame *frame)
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
}

static void x86_restore_by_processor(const jts_x86_frame *frame)
{
    if (frame->saves.live.vector_bytes > 16)
        x86_transfer_extended(frame, JTS_X86_XRSTOR);
    else
        jts_x86_memory(&frame->a, JTS_X86_FXRSTOR, JTS_SP, frame->vectors_at);
}

/* All the state there is while the x87 unit and the upper halves of the first sixteen vectors are
 * as at reset. */
static void x86_transfer_plain_state(const jts_x86_frame *frame, bool load)
{
    const jts_x86 *a = &frame->a;
    jts_x86_frame narrow = *frame;
    narrow.saves.live.vector_bytes = 16;
    narrow.vectors_at += X86_PLAIN_VECTORS_AT;
    x86_transfer_vectors(&narrow, load);
    for (unsigned mask = 0; frame->saves.live.vector_bytes == 64 && mask < 8; mask++)
        jts_x86_move_mask(a, load, mask, JTS_SP, frame->vectors_at + 8 * (int32_t)mask);
    jts_x86_memory(a, load ? JTS_X86_LDMXCSR : JTS_X86_STMXCSR, JTS_SP,
                   frame->vectors_at + X86_PLAIN_MXCSR_AT);
}

static void x86_save_plain_state(const jts_x86_frame *frame)
{
    x86_transfer_plain_state(frame, false);
}

static void x86_restore_plain_state(const jts_x86_frame *frame)
{
    const jts_x86 *a = &frame->a;
    jts_x86_vzeroupper(a);
    x86_transfer_plain_state(frame, true);
    /* fninit is slow, and needed only if the hook has touched the x87 unit. */
    jts_x86_memory(a, JTS_X86_FNSTCW, JTS_SP, frame->vectors_at);
    jts_x86_memory(a, JTS_X86_FNSTSW, JTS_SP, frame->vectors_at + 2);
    jts_x86_load32(a, JTS_AX, JTS_SP, frame->vectors_at);
    jts_x86_alu_imm(a, JTS_X86_CMP, JTS_AX, X86_X87_RESET_WORDS);
    const size_t untouched = jts_x86_jcc(a, JTS_X86_EQUAL);
    jts_x86_fninit(a);
    jts_x86_link(a, untouched, a->out->size);
}

static bool x86_knows_state_in_use(const jts_x86_frame *frame)
{
    return frame->code->machine->cpu.compact_save && frame->saves.live.vector_bytes > 16;
}

/* Plain moves take a third of the time that xsavec and xrstor do. But they would leave unused upper
 * halves marked as used, which slows the SSE code that follows, so they serve only the usual case.
 */
static void x86_put_by_state_in_use(const jts_x86_frame *frame,
                                    void (*usual)(const jts_x86_frame *),
                                    void (*general)(const jts_x86_frame *))
{
    const jts_x86 *a = &frame->a;
    if (!x86_knows_state_in_use(frame)) {
        general(frame);
        return;
    }
    jts_x86_test_byte(a, JTS_SP, frame->in_use_at, X86_IN_USE_X87_OR_UPPER);
    const size_t in_use = jts_x86_jcc(a, JTS_X86_NOT_EQUAL);
    usual(frame);
    const size_t done = jts_x86_jmp(a);
    jts_x86_link(a, in_use, a->out->size);
    general(frame);
    jts_x86_link(a, done, a->out->size);
}

static void x86_save_everything(const jts_x86_frame *frame)
{
    const jts_x86 *a = &frame->a;
    if (x86_knows_state_in_use(frame)) {
        jts_x86_mov_imm(a, JTS_CX, 1);
        jts_x86_xgetbv(a);
        jts_x86_store32(a, JTS_SP, frame->in_use_at, JTS_AX);
    }
    jts_x86_load32(a, JTS_AX, JTS_X86_THREAD, frame->code->machine->errno_offset);
    jts_x86_store32(a, JTS_SP, frame->errno_at, JTS_AX);
    x86_put_by_state_in_use(frame, x86_save_plain_state, x86_save_by_processor);
}

static void x86_restore_everything(const jts_x86_frame *frame)
{
    jts_x86_load32(&frame->a, JTS_AX, JTS_SP, frame->errno_at);
    jts_x86_store32(&frame->a, JTS_X86_THREAD, frame->code->machine->errno_offset, JTS_AX);
    x86_put_by_state_in_use(frame, x86_restore_plain_state, x86_restore_by_processor);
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
