/* ARMv7, in A32 instructions. */
#include "backend.h"

#include <stdlib.h>

static void enter(assembler *out)
{
    put32(out, 0xe92d4800); /* push {fp, lr} */
    put32(out, 0xe1a0b00d); /* mov fp, sp */
}

static void leave(assembler *out)
{
    put32(out, 0xe1a0d00b); /* mov sp, fp */
    put32(out, 0xe8bd8800); /* pop {fp, pc} */
}

static void ret(assembler *out)
{
    put32(out, 0xe12fff1e); /* bx lr */
}

static void add_sp(assembler *out, int32_t bytes)
{
    put32(out, (bytes < 0 ? 0xe24ddf00 : 0xe28ddf00) | (uint32_t)abs(bytes) / 4); /* sub or add */
}

static void move(assembler *out, unsigned to, unsigned from)
{
    put32(out, 0xe1a00000 | to << 12 | from);
}

static void move_half(assembler *out, uint32_t movw_or_movt, unsigned to, uint16_t half)
{
    put32(out, movw_or_movt | (half & 0xf000u) << 4 | to << 12 | (half & 0xfffu));
}

static void constant(assembler *out, unsigned to, uint64_t value)
{
    move_half(out, 0xe3000000, to, (uint16_t)value);
    if (value >> 16)
        move_half(out, 0xe3400000, to, (uint16_t)(value >> 16));
}

static void load(assembler *out, unsigned to, unsigned base, uint32_t offset)
{
    put32(out, 0xe5900000 | base << 16 | to << 12 | offset);
}

static void store(assembler *out, unsigned from, unsigned base, uint32_t offset)
{
    put32(out, 0xe5800000 | base << 16 | from << 12 | offset);
}

static void binary(assembler *out, opcode op)
{
    static const uint32_t last_instruction[] = {
        [OP_ADD] = 0xe080000c,        /* add r0, r0, ip */
        [OP_SUBTRACT] = 0xe040000c,   /* sub r0, r0, ip */
        [OP_MULTIPLY] = 0xe0000c90,   /* mul r0, r0, ip */
        [OP_AND] = 0xe000000c,        /* and r0, r0, ip */
        [OP_LESS] = 0xb3a00001,       /* movlt r0, #1 */
        [OP_LESS_EQUAL] = 0xd3a00001, /* movle r0, #1 */
        [OP_EQUAL] = 0x03a00001,      /* moveq r0, #1 */
    };
    if (op >= OP_LESS) {
        put32(out, 0xe150000c); /* cmp r0, ip */
        put32(out, 0xe3a00000); /* mov r0, #0 */
    }
    put32(out, last_instruction[op]);
}

static void call(assembler *out)
{
    put32(out, 0xe12fff3c); /* blx ip */
}

static void jump(assembler *out, unsigned tested, uint32_t target)
{
    if (tested != NO_REGISTER)
        put32(out, 0xe3500000 | tested << 16); /* cmp tested, #0 */
    uint32_t words = (target - out->size - 8) / 4 & 0xffffff;
    put32(out, (tested == NO_REGISTER ? 0xea000000 : 0x0a000000) | words); /* b or beq */
}

const backend backend_arm = {
    .word_bytes = 4,
    .sp = JTS_ARM_SP,
    .link = JTS_ARM_LR,
    .result = 0,
    .scratch = JTS_ARM_IP,
    .arguments = {0, 1, 2, 3},
    .variables = {JTS_ARM_FP, 4, 5, 6, 7, 8},
    .variable_count = 6,
    .encode = {enter, leave, ret, add_sp, move, constant, load, store, binary, call, jump},
};
