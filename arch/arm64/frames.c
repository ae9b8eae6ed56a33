#include "arch/frames.h"

#include "arch/arm64/encode.h"

static uint32_t arm64_word_at(const uint8_t *code)
{
    return (uint32_t)jts_word_load(jts_address(code), 4);
}

static bool arm64_plan(const jts_frame *frame, jts_prologue_plan *plan)
{
    *plan = (jts_prologue_plan){.fp = JTS_REG_NONE, .return_bytes = 4};
    if (frame->prologue == JTS_PROLOGUE_FRAME_POINTER) {
        plan->fp = JTS_ARM64_FP;
        jts_plan_add(plan, 4, 16, 1u << JTS_ARM64_FP | 1u << JTS_ARM64_LR);
        jts_plan_add(plan, 4, 0, 0);
    } else if (frame->prologue != JTS_PROLOGUE_FRAMELESS) {
        return false;
    }
    for (uint32_t left = frame->saved; left;) {
        uint32_t rest = left & (left - 1);
        rest &= rest - 1;
        jts_plan_add(plan, 4, 16, left ^ rest);
        left = rest;
    }
    if (frame->frame_bytes)
        jts_plan_add(plan, 4, frame->frame_bytes, 0);
    return true;
}

static jts_guess_kind arm64_guess(const uint8_t *code, size_t size, bool thumb,
                                  jts_frame_guess *guess)
{
    (void)thumb;
    int32_t depth = 0;
    uint32_t pushed_at = 0;
    for (uint32_t at = 0; at + 4 <= size; at += 4) {
        const uint32_t instruction = arm64_word_at(code + at);
        const int32_t immediate = (int32_t)(instruction >> 10 & 0xfff);
        if ((instruction & 0xffe003e0) == 0xa9a003e0) /* stp a, b, [sp, #-n]! */
            depth += 8 * (128 - (int32_t)(instruction >> 15 & 0x7f));
        if ((instruction & 0xffc003ff) == 0xd10003ff) /* sub sp, sp, #n */
            depth += immediate;
        if ((instruction & 0xff407fff) == 0xa9007bfd) { /* stp x29, x30, [sp, …] */
            pushed_at = at + 4;
            guess->depth = depth;
        }
        if (pushed_at && (instruction & 0xffc003ff) == 0x910003fd) { /* add x29, sp, #n */
            const int32_t record = depth - immediate;
            *guess = (jts_frame_guess){pushed_at, at + 4,  JTS_ARM64_FP, guess->depth,
                                       record,    -record, 8 - record};
            return JTS_GUESS_FRAMED;
        }
    }
    return JTS_GUESS_LEAF;
}

static bool arm64_is_return(const uint8_t code[4], bool thumb)
{
    (void)thumb;
    const uint32_t instruction = arm64_word_at(code);
    return instruction == 0xd65f03c0 || (instruction & ~0x400u) == 0xd65f0bff || /* ret, retaa */
           (instruction & ~0x40u) == 0xd50323bf;                                 /* autiasp */
}

static bool arm64_ends_in_call(const uint8_t code[JTS_CALL_BYTES], jts_addr address,
                               jts_addr *target)
{
    const uint32_t instruction = arm64_word_at(code + JTS_CALL_BYTES - 4);
    const bool direct = instruction >> 26 == 0x25;
    *target = direct ? address - 4 + (jts_addr)((int32_t)(instruction << 6) >> 4) : 0;
    return direct || (instruction & 0xfefff000) == 0xd63f0000; /* blr and its signed forms */
}

static void arm64_emit_exit(jts_exit_wrapper *wrapper, const jts_exit_call *call)
{
    enum { SCRATCH = 9, FP = JTS_ARM64_FP, SP = JTS_ARM64_SP };
    jts_writer *out = &wrapper->out;
    jts_arm64_plain(out, JTS_ARM64_BTI_C);
    jts_arm64_stp(out, FP, JTS_ARM64_LR, SP, -16, JTS_ARM64_PRE_INDEX);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, SP, 16);
    jts_exit_mark(wrapper, JTS_FRAME_SAVED, FP, -16);
    jts_exit_mark(wrapper, JTS_FRAME_SAVED, JTS_REG_RETURN, -8);
    jts_arm64_mov(out, FP, SP);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, FP, 16);

    if (call->function)
        jts_arm64_mov_imm(out, JTS_ARM64_IP0, call->function);
    jts_arm64_mov_imm(out, JTS_ARM64_IP1, JTS_EXIT_MARKER);
    jts_arm64_stp(out, JTS_ARM64_IP1, JTS_ARM64_IP0, SP, -16, JTS_ARM64_PRE_INDEX);
    for (int32_t pair = (int32_t)(call->stack_words + 1) / 2; pair; pair--) {
        jts_arm64_ldp(out, SCRATCH, JTS_ARM64_IP1, FP, 16 * pair, JTS_ARM64_OFFSET);
        jts_arm64_stp(out, SCRATCH, JTS_ARM64_IP1, SP, -16, JTS_ARM64_PRE_INDEX);
    }
    jts_arm64_blr(out, JTS_ARM64_IP0);

    jts_arm64_str(out, FP, FP, -16, JTS_ARM64_OFFSET); /* over the marker */
    jts_arm64_mov(out, SP, FP);
    jts_arm64_ldp(out, FP, JTS_ARM64_LR, SP, 16, JTS_ARM64_POST_INDEX);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, SP, 0);
    jts_exit_mark(wrapper, JTS_FRAME_RESTORED, FP, 0);
    jts_exit_mark(wrapper, JTS_FRAME_RESTORED, JTS_REG_RETURN, 0);
    jts_arm64_ret(out);
}

static const uint8_t arm64_context_slots[] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
    11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
    22, 23, 24, 25, 26, 27, 28, 29, 30, 31, JTS_REG_RETURN};

static const jts_signal_frame arm64_signal_frames[] = {
    /* mov x8, rt_sigreturn; svc 0 */
    {{0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4},
     8,
     312,
     arm64_context_slots,
     JTS_COUNT(arm64_context_slots)}};

const jts_arch_frames jts_arm64_frames = {
    .return_column = JTS_ARM64_LR,
    .address_mask = (UINT64_C(1) << 48) - 1,
    .first_vector = JTS_ARM64_D8,
    .signs_returns = true,
    .records_are_uniform = true,
    .plan = arm64_plan,
    .guess = arm64_guess,
    .is_return = arm64_is_return,
    .ends_in_call = arm64_ends_in_call,
    .signal_frames = arm64_signal_frames,
    .signal_frame_count = JTS_COUNT(arm64_signal_frames),
    .emit_exit = arm64_emit_exit,
    .exit_second_fp = JTS_REG_NONE,
};

#ifdef __aarch64__
__asm__(".pushsection .text; .balign 4\n"
        ".globl jts_host_regs; .hidden jts_host_regs; .type jts_host_regs, %function\n"
        "jts_host_regs: .cfi_startproc\n"
        "str x30, [x0]\n"
        "stp x19, x20, [x0, 160]; stp x21, x22, [x0, 176]; stp x23, x24, [x0, 192]\n"
        "stp x25, x26, [x0, 208]; stp x27, x28, [x0, 224]; stp x29, x30, [x0, 240]\n"
        "mov x1, sp; str x1, [x0, 256]\n"
        "ret\n"
        ".cfi_endproc; .size jts_host_regs, . - jts_host_regs; .popsection");
#endif
