/* AArch64. */
#include "backend.h"

#include <stdlib.h>

static void enter(assembler *out)
{
    put32(out, 0xa9bf7bfd); /* stp x29, x30, [sp, #-16]! */
    put32(out, 0x910003fd); /* mov x29, sp */
}

static void ret(assembler *out)
{
    put32(out, 0xd65f03c0);
}

static void leave(assembler *out)
{
    put32(out, 0x910003bf); /* mov sp, x29 */
    put32(out, 0xa8c17bfd); /* ldp x29, x30, [sp], #16 */
    ret(out);
}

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

static void load(assembler *out, unsigned to, unsigned base, uint32_t offset)
{
    put32(out, 0xf9400000 | offset / 8 << 10 | base << 5 | to);
}

static void store(assembler *out, unsigned from, unsigned base, uint32_t offset)
{
    put32(out, 0xf9000000 | offset / 8 << 10 | base << 5 | from);
}

static void binary(assembler *out, opcode op)
{
    static const uint32_t last_instruction[] = {
        [OP_ADD] = 0x0b100000,        /* add w0, w0, w16 */
        [OP_SUBTRACT] = 0x4b100000,   /* sub w0, w0, w16 */
        [OP_MULTIPLY] = 0x1b107c00,   /* mul w0, w0, w16 */
        [OP_AND] = 0x0a100000,        /* and w0, w0, w16 */
        [OP_LESS] = 0x1a9fa7e0,       /* cset w0, lt */
        [OP_LESS_EQUAL] = 0x1a9fc7e0, /* cset w0, le */
        [OP_EQUAL] = 0x1a9f17e0,      /* cset w0, eq */
    };
    if (op >= OP_LESS)
        put32(out, 0x6b10001f); /* cmp w0, w16 */
    put32(out, last_instruction[op]);
}

static void call(assembler *out)
{
    put32(out, 0xd63f0200); /* blr x16 */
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
    .encode = {enter, leave, ret, add_sp, move, constant, load, store, binary, call, jump},
};
