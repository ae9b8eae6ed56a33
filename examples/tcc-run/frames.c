/* libtcc's frames. Each function has one prologue, at its start, and one return. */
#include "tcc-run.h"

static void step(frame_room *room, int32_t offset, jts_frame_rule rule, unsigned reg, int32_t value)
{
    room->frame.steps = room->steps;
    room->steps[room->frame.count++] = (jts_frame_step){offset, rule, reg, value};
}

/* push ebp; mov ebp, esp ... leave; ret, or `ret 4` after returning a struct. */
static void describe_x86(frame_room *room, const uint8_t *code, size_t size)
{
    room->return_offset = (uint32_t)size - (code[size - 1] == 0xc3 ? 1 : 3);
    room->frame = (jts_frame){
        .prologue = JTS_PROLOGUE_FRAME_POINTER, .returns = &room->return_offset, .return_count = 1};
}

/* stp x29, x30, [sp, #-224]!; (stores of arguments); mov x29, sp ... ldp x29, x30, [sp], #224; ret
 */
static void describe_arm64(frame_room *room, const uint32_t *code)
{
    int32_t words = 0;
    while (code[words++] != 0x910003fd) /* mov x29, sp */
        ;
    step(room, 4, JTS_FRAME_CFA, JTS_ARM64_SP, 224);
    step(room, 4, JTS_FRAME_SAVED, JTS_ARM64_FP, -224);
    step(room, 4, JTS_FRAME_SAVED, JTS_REG_RETURN, -216);
    step(room, 4 * words, JTS_FRAME_CFA, JTS_ARM64_FP, 224);
    step(room, -4, JTS_FRAME_CFA, JTS_ARM64_SP, 0);
    step(room, -4, JTS_FRAME_RESTORED, JTS_ARM64_FP, 0);
    step(room, -4, JTS_FRAME_RESTORED, JTS_REG_RETURN, 0);
}

/* mov ip, sp; (push and vpush of arguments); push {fp, ip, lr}; mov fp, sp ... ldm fp, {fp, sp, pc}
 */
static void describe_arm(frame_room *room, const uint32_t *code)
{
    int32_t next = 1;
    int32_t depth = 0;
    while (code[next] != 0xe1a0b00d) { /* mov fp, sp */
        const uint32_t push = code[next++];
        const bool is_vpush = push >> 24 == 0xed;
        depth += 4 * (is_vpush ? (int32_t)(push & 0xff) : __builtin_popcount(push & 0xffff));
        step(room, 4 * next, JTS_FRAME_CFA, JTS_ARM_SP, depth);
    }
    step(room, 4 * next, JTS_FRAME_SAVED, JTS_ARM_FP, -depth);
    step(room, 4 * next, JTS_FRAME_SAVED, JTS_REG_RETURN, 8 - depth);
    step(room, 4 * next + 4, JTS_FRAME_CFA, JTS_ARM_FP, depth);
}

const jts_frame *frame_describe(const jts_code *code, frame_room *room)
{
    const void *bytes = (const void *)(uintptr_t)code->address;
    *room = (frame_room){0};
    switch (jts_machine_isa(jts_machine_native())) {
    case JTS_ISA_ARM:
        describe_arm(room, bytes);
        break;
    case JTS_ISA_ARM64:
        describe_arm64(room, bytes);
        break;
    case JTS_ISA_X86:
    case JTS_ISA_X64:
        describe_x86(room, bytes, code->size);
        break;
    }
    return &room->frame;
}
