/* ARMv7, in A32 instructions. */
#include "backend.h"

#include <stdlib.h>

static void add_sp(assembler *out, int32_t bytes)
{
    put32(out, (bytes < 0 ? 0xe24ddf00 : 0xe28ddf00) | (uint32_t)abs(bytes) / 4); /* sub or add */
}

static void move(assembler *out, unsigned to, unsigned from)
{
    put32(out, 0xe1a00000 | to << 12 | from);
}

static void constant(assembler *out, unsigned to, uint64_t value)
{
    uint32_t low = value & 0xffff, high = (uint32_t)value >> 16;
    put32(out, 0xe3000000 | low >> 12 << 16 | to << 12 | (low & 0xfff)); /* movw */
    if (high)
        put32(out, 0xe3400000 | high >> 12 << 16 | to << 12 | (high & 0xfff)); /* movt */
}

static void transfer(assembler *out, direction way, unsigned reg, unsigned base, uint32_t offset)
{
    put32(out, (way == LOAD ? 0xe5900000 : 0xe5800000) | base << 16 | reg << 12 | offset);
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
    .enter = {0xe92d4800, 0xe1a0b00d}, /* push {fp, lr}; mov fp, sp */
    .leave = {0xe1a0d00b, 0xe8bd8800}, /* mov sp, fp; pop {fp, pc} */
    .ret = {0xe12fff1e},               /* bx lr */
    .call = {0xe12fff3c},              /* blx ip */
    .arithmetic = {0xe080000c, 0xe040000c, 0xe0000c90, 0xe000000c},
    /* cmp; mov r0, #0; movlt or moveq r0, #1 */
    .compare = {{0xe150000c, 0xe3a00000, 0xb3a00001}, {0xe150000c, 0xe3a00000, 0x03a00001}},
    .encode = {put32, add_sp, move, constant, transfer, jump},
};
