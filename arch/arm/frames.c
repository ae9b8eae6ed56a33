#include "arch/frames.h"

#include "arch/arm/encode.h"
#include "arch/arm/exidx.h"

enum { ARM_LR_BIT = 1 << JTS_ARM_LR };

static uint32_t arm_word_at(const uint8_t *code)
{
    return (uint32_t)jts_word_load(jts_address(code), 4);
}

static uint32_t thumb_half_at(const uint8_t *code)
{
    return code[0] | (uint32_t)code[1] << 8;
}

static int32_t arm_pushed_bytes(uint32_t registers)
{
    return 4 * __builtin_popcount(registers);
}

static void arm_plan_push(jts_prologue_plan *plan, uint32_t registers, bool thumb)
{
    const bool narrow = thumb && !(registers & ~(0xffu | ARM_LR_BIT));
    if (registers)
        jts_plan_add(plan, narrow ? 2 : 4, (uint32_t)arm_pushed_bytes(registers), registers);
}

static bool arm_plan(const jts_frame *frame, jts_prologue_plan *plan)
{
    const bool thumb =
        frame->prologue == JTS_PROLOGUE_THUMB || frame->prologue == JTS_PROLOGUE_THUMB_FRAMELESS;
    *plan = (jts_prologue_plan){.fp = JTS_REG_NONE, .return_bytes = thumb ? 2 : 4};
    if (frame->prologue == JTS_PROLOGUE_FRAME_POINTER || frame->prologue == JTS_PROLOGUE_THUMB) {
        plan->fp = thumb ? JTS_ARM_R7 : JTS_ARM_FP;
        arm_plan_push(plan, 1u << plan->fp | ARM_LR_BIT, thumb);
        jts_plan_add(plan, thumb ? 2 : 4, 0, 0);
    } else if (!thumb && frame->prologue != JTS_PROLOGUE_FRAMELESS) {
        return false;
    }
    arm_plan_push(plan, frame->saved, thumb);
    plan->pop_returns = plan->ops[0].stored & ARM_LR_BIT;
    if (plan->pop_returns)
        plan->return_bytes = plan->ops[0].bytes;
    if (frame->frame_bytes)
        jts_plan_add(plan, thumb && frame->frame_bytes <= 508 ? 2 : 4, frame->frame_bytes, 0);
    return true;
}

/* The registers of a push, or 0. */
static uint32_t arm_read_push(const uint8_t *code, bool thumb, uint32_t *bytes)
{
    const uint32_t half = thumb_half_at(code);
    *bytes = !thumb || half >= 0xe800 ? 4 : 2;
    if (!thumb)
        return thumb_half_at(code + 2) == 0xe92d ? half : 0;
    if (half == 0xe92d)
        return thumb_half_at(code + 2);
    return (half & 0xfe00) == 0xb400 ? (half & 0xff) | (half & 0x100) << 6 : 0;
}

/* How far above sp the instruction points the frame pointer, or -1. */
static int32_t arm_read_frame_setup(const uint8_t *code, bool thumb)
{
    const uint32_t instruction = thumb ? thumb_half_at(code) : arm_word_at(code);
    if (instruction == (thumb ? 0x466f : 0xe1a0b00d))
        return 0;
    const bool adds = (instruction & ~0xffu) == (thumb ? 0xaf00 : 0xe28db000);
    return adds ? code[0] * (thumb ? 4 : 1) : -1;
}

static jts_guess_kind arm_guess(const uint8_t *code, size_t size, bool thumb,
                                jts_frame_guess *guess)
{
    const unsigned fp = thumb ? JTS_ARM_R7 : JTS_ARM_FP;
    int32_t depth = 0;
    *guess = (jts_frame_guess){.fp = fp};
    for (uint32_t at = 0, bytes; at + 4 <= size; at += bytes) {
        const uint32_t pushed = arm_read_push(code + at, thumb, &bytes);
        depth += arm_pushed_bytes(pushed);
        if (thumb && (thumb_half_at(code + at) & 0xff80) == 0xb080) /* sub sp, #n */
            depth += 4 * (code[at] & 0x7f);
        if (pushed >> fp & pushed >> JTS_ARM_LR & 1) {
            guess->pushed_at = at + bytes;
            guess->depth = depth;
            guess->fp_offset = arm_pushed_bytes(pushed & ((1u << fp) - 1)) - depth;
            guess->return_offset = arm_pushed_bytes(pushed & (ARM_LR_BIT - 1)) - depth;
        }
        const int32_t above = arm_read_frame_setup(code + at, thumb);
        if (guess->pushed_at && above >= 0) {
            guess->framed_at = at + bytes;
            guess->fp_depth = depth - above;
            return JTS_GUESS_FRAMED;
        }
    }
    return JTS_GUESS_LEAF;
}

static bool arm_is_return(const uint8_t code[4], bool thumb)
{
    return thumb ? thumb_half_at(code) == 0x4770 : arm_word_at(code) == 0xe12fff1e; /* bx lr */
}

static bool thumb_ends_in_call(const uint8_t *last, jts_addr address, jts_addr *target)
{
    const uint32_t first = thumb_half_at(last);
    const uint32_t second = thumb_half_at(last + 2);
    if ((first & 0xf800) != 0xf000 || (second & 0xc000) != 0xc000)
        return (second & 0xff87) == 0x4780; /* blx register */
    const uint32_t sign = first >> 10 & 1;
    const uint32_t high =
        sign << 2 | (~(second >> 13 ^ sign) & 1) << 1 | (~(second >> 11 ^ sign) & 1);
    const uint32_t distance = high << 22 | (first & 0x3ff) << 12 | (second & 0x7ff) << 1;
    *target = ((uint32_t)address + (uint32_t)((int32_t)(distance << 7) >> 7)) &
              (second & 0x1000 ? ~1u : ~3u);
    return true;
}

static bool arm_ends_in_call(const uint8_t code[JTS_CALL_BYTES], jts_addr address, jts_addr *target)
{
    const uint8_t *last = code + JTS_CALL_BYTES - 4;
    const uint32_t instruction = arm_word_at(last);
    *target = 0;
    if (address & 1)
        return thumb_ends_in_call(last, address - 1, target);
    if ((instruction & 0x0f000000) == 0x0b000000 || instruction >> 25 == 0x7d) { /* bl, blx */
        *target = (uint32_t)address + 4 + (uint32_t)((int32_t)(instruction << 8) >> 6);
        return true;
    }
    return (instruction & 0x0ffffff0) == 0x012fff30 ||     /* blx register */
           (arm_word_at(code) & 0x0fffffff) == 0x01a0e00f; /* mov lr, pc, then any jump */
}

static void arm_emit_exit(jts_exit_wrapper *wrapper, const jts_exit_call *call)
{
    const jts_arm a = {&wrapper->out, false};
    jts_arm_push(&a, 1u << JTS_ARM_FP | ARM_LR_BIT);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, JTS_ARM_SP, 8);
    jts_exit_mark(wrapper, JTS_FRAME_SAVED, JTS_ARM_FP, -8);
    jts_exit_mark(wrapper, JTS_FRAME_SAVED, JTS_REG_RETURN, -4);
    jts_arm_mov(&a, JTS_ARM_FP, JTS_ARM_SP);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, JTS_ARM_FP, 8);

    if (call->function)
        jts_arm_mov_imm(&a, JTS_ARM_IP, (uint32_t)call->function);
    jts_arm_push(&a, 1u << JTS_ARM_IP);
    jts_arm_mov_imm(&a, JTS_ARM_LR, JTS_EXIT_MARKER);
    jts_arm_push(&a, 1u << JTS_ARM_R7 | ARM_LR_BIT);
    if (call->stack_words % 2 == 0)
        jts_arm_add_imm(&a, JTS_ARM_SP, JTS_ARM_SP, -4);
    for (int32_t i = (int32_t)call->stack_words; i--;) {
        jts_arm_ldr(&a, JTS_ARM_LR, JTS_ARM_FP, 8 + 4 * i);
        jts_arm_push(&a, ARM_LR_BIT);
    }
    jts_arm_blx(&a, JTS_ARM_IP);

    jts_arm_str(&a, JTS_ARM_FP, JTS_ARM_FP, -8); /* over the marker */
    jts_arm_mov(&a, JTS_ARM_SP, JTS_ARM_FP);
    jts_arm_pop(&a, 1u << JTS_ARM_FP | 1u << JTS_ARM_PC);
}

const jts_arch_frames jts_arm_frames = {
    .return_column = JTS_ARM_LR,
    .address_mask = UINT32_MAX,
    .first_vector = JTS_ARM_D8,
    .plan = arm_plan,
    .guess = arm_guess,
    .is_return = arm_is_return,
    .ends_in_call = arm_ends_in_call,
    .emit_exit = arm_emit_exit,
    .exit_second_fp = JTS_ARM_R7,
    .read_index = jts_arm_read_exidx,
#ifdef __arm__
    .answer_unwinder = jts_arm_answer_unwinder,
#endif
};

#ifdef __arm__
__attribute__((naked)) void jts_host_regs(__attribute__((unused)) jts_regs *regs)
{
    __asm__("bic r1, lr, #1; str r1, [r0]\n"
            "str r4, [r0, #40]; str r5, [r0, #48]; str r6, [r0, #56]; str r7, [r0, #64]\n"
            "str r8, [r0, #72]; str r9, [r0, #80]; str r10, [r0, #88]; str r11, [r0, #96]\n"
            "mov r1, sp; str r1, [r0, #112]\n"
            "bx lr");
}
#endif
