/* AArch64. */
#include "backend.h"

#include <stdlib.h>

static void add_sp(assembler *out, int32_t bytes)
{
    put32(out, (bytes < 0 ? 0xd10003ff : 0x910003ff) | (uint32_t)abs(bytes) << 10); /* sub or add */
}

static void move(assembler *out, unsigned to, unsigned from)
{
    put32(out, 0xaa0003e0 | from << 16 | to);
}

static void constant(assembler *out, unsigned to, uint64_t value)
{
    put32(out, 0xd2800000 | (uint32_t)(value & 0xffff) << 5 | to); /* movz */
    for (unsigned half = 1; (value >>= 16) != 0; half++)
        put32(out, 0xf2800000 | half << 21 | (uint32_t)(value & 0xffff) << 5 | to); /* movk */
}

static void transfer(assembler *out, direction way, unsigned reg, unsigned base, uint32_t offset)
{
    put32(out, (way == LOAD ? 0xf9400000 : 0xf9000000) | offset / 8 << 10 | base << 5 | reg);
}

static void jump(assembler *out, unsigned tested, uint32_t target)
{
    uint32_t words = (target - out->size) / 4;
    if (tested == NO_REGISTER)
        put32(out, 0x14000000 | (words & 0x3ffffff)); /* b */
    else
        put32(out, 0x34000000 | (words & 0x7ffff) << 5 | tested); /* cbz */
}

const backend backend_arm64 = {
    .word_bytes = 8,
    .sp = JTS_ARM64_SP,
    .link = JTS_ARM64_LR,
    .result = 0,
    .scratch = JTS_ARM64_IP0,
    .arguments = {0, 1, 2, 3},
    .variables = {JTS_ARM64_FP, 19, 20, 21, 22, 23},
    .variable_count = 6,
    .enter = {0xa9bf7bfd, 0x910003fd},             /* stp x29, x30, [sp, #-16]!; mov x29, sp */
    .leave = {0x910003bf, 0xa8c17bfd, 0xd65f03c0}, /* mov sp, x29; ldp x29, x30, [sp], #16; ret */
    .ret = {0xd65f03c0},
    .call = {0xd63f0200}, /* blr x16 */
    .arithmetic = {0x0b100000, 0x4b100000, 0x1b107c00, 0x0a100000},
    /* cmp; cset lt or eq */
    .compare = {{0x6b10001f, 0x1a9fa7e0}, {0x6b10001f, 0x1a9f17e0}},
    .encode = {put32, add_sp, move, constant, transfer, jump},
};
