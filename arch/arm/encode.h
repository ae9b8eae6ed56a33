/* Instructions of ARMv7, in A32 or Thumb-2. Operands are in the assembler's order. Thumb
 * instructions are four bytes long too, but for those that say otherwise. */
#ifndef JTS_ARCH_ARM_ENCODE_H
#define JTS_ARCH_ARM_ENCODE_H

#include "base/writer.h"

typedef struct jts_arm {
    jts_writer *out;
    bool thumb;
} jts_arm;

typedef enum jts_arm_condition {
    JTS_ARM_EQ,
    JTS_ARM_NE,
    JTS_ARM_GE = 10,
    JTS_ARM_ALWAYS = 14
} jts_arm_condition;

/* Thumb's first halfword is the upper one of `t32`. */
static inline void jts_arm_word(const jts_arm *a, uint32_t a32, uint32_t t32)
{
    jts_put_int(a->out, a->thumb ? t32 << 16 | t32 >> 16 : a32, 4);
}

static inline void jts_arm_narrow(const jts_arm *a, uint32_t a32, uint32_t t16)
{
    jts_put_int(a->out, a->thumb ? t16 : a32, a->thumb ? 2 : 4);
}

/* Coprocessor and floating-point instructions are the same in both sets. */
static inline void jts_arm_shared(const jts_arm *a, uint32_t word)
{
    jts_arm_word(a, word, word);
}

/* These four take two bytes in Thumb. */
static inline void jts_arm_nop(const jts_arm *a)
{
    jts_arm_narrow(a, 0xe320f000, 0xbf00);
}

static inline void jts_arm_mov(const jts_arm *a, unsigned to, unsigned from)
{
    jts_arm_narrow(a, 0xe1a00000 | to << 12 | from, 0x4600 | (to & 8) << 4 | from << 3 | (to & 7));
}

static inline void jts_arm_bx(const jts_arm *a, unsigned reg)
{
    jts_arm_narrow(a, 0xe12fff10 | reg, 0x4700 | reg << 3);
}

static inline void jts_arm_blx(const jts_arm *a, unsigned reg)
{
    jts_arm_narrow(a, 0xe12fff30 | reg, 0x4780 | reg << 3);
}

/* Two bytes in Thumb as well: a branch over the next `bytes` bytes, at least two. */
static inline void jts_arm_skip(const jts_arm *a, uint32_t bytes)
{
    jts_arm_narrow(a, 0xea000000 | (bytes - 4) / 4, 0xe000 | (bytes - 2) / 2);
}

static inline void jts_arm_move_half(const jts_arm *a, uint32_t top, unsigned to, uint32_t value)
{
    jts_arm_word(a, 0xe3000000 | top << 22 | value >> 12 << 16 | to << 12 | (value & 0xfff),
                 0xf2400000 | top << 23 | (value & 0x800) << 15 | value >> 12 << 16 |
                     (value & 0x700) << 4 | to << 8 | (value & 0xff));
}

static inline void jts_arm_movw(const jts_arm *a, unsigned to, uint16_t value)
{
    jts_arm_move_half(a, 0, to, value);
}

static inline void jts_arm_movt(const jts_arm *a, unsigned to, uint16_t value)
{
    jts_arm_move_half(a, 1, to, value);
}

/* A movw, and a movt if the value needs one. */
static inline void jts_arm_mov_imm(const jts_arm *a, unsigned to, uint32_t value)
{
    jts_arm_movw(a, to, (uint16_t)value);
    if (value >> 16)
        jts_arm_movt(a, to, (uint16_t)(value >> 16));
}

/* Adds or subtracts up to 255, or a multiple of 4 up to 1020. */
static inline void jts_arm_add_imm(const jts_arm *a, unsigned to, unsigned from, int32_t value)
{
    const uint32_t amount = (uint32_t)(value < 0 ? -value : value);
    const uint32_t rotated = amount > 0xff ? 0xf00 | amount >> 2 : amount;
    jts_arm_word(a, (value < 0 ? 0xe2400000 : 0xe2800000) | from << 16 | to << 12 | rotated,
                 (value < 0 ? 0xf2a00000 : 0xf2000000) | from << 16 | (amount & 0x700) << 4 |
                     to << 8 | (amount & 0xff));
}

static inline void jts_arm_bic_imm(const jts_arm *a, unsigned to, unsigned from, uint8_t mask)
{
    jts_arm_word(a, 0xe3c00000 | from << 16 | to << 12 | mask,
                 0xf0200000 | from << 16 | to << 8 | mask);
}

static inline void jts_arm_cmp_imm(const jts_arm *a, unsigned reg, uint8_t value)
{
    jts_arm_word(a, 0xe3500000 | reg << 16 | value, 0xf1b00f00 | reg << 16 | value);
}

static inline void jts_arm_add(const jts_arm *a, unsigned to, unsigned left, unsigned right)
{
    jts_arm_word(a, 0xe0800000 | left << 16 | to << 12 | right,
                 0xeb000000 | left << 16 | to << 8 | right);
}

/* The offset is from -255 to 4095. */
static inline void jts_arm_transfer(const jts_arm *a, uint32_t load, unsigned reg, unsigned base,
                                    int32_t offset)
{
    const uint32_t common = load << 20 | base << 16 | reg << 12 |
                            (offset < 0 ? (uint32_t)-offset : 1u << 23 | (uint32_t)offset);
    jts_arm_word(a, 0xe5000000 | common, (offset < 0 ? 0xf8400c00 : 0xf8400000) | common);
}

static inline void jts_arm_ldr(const jts_arm *a, unsigned reg, unsigned base, int32_t offset)
{
    jts_arm_transfer(a, 1, reg, base, offset);
}

static inline void jts_arm_str(const jts_arm *a, unsigned reg, unsigned base, int32_t offset)
{
    jts_arm_transfer(a, 0, reg, base, offset);
}

/* `registers` has a bit for each. */
static inline void jts_arm_push(const jts_arm *a, uint32_t registers)
{
    const uint32_t only = (uint32_t)__builtin_ctz(registers) << 12;
    if (registers & (registers - 1))
        jts_arm_shared(a, 0xe92d0000 | registers);
    else
        jts_arm_word(a, 0xe52d0004 | only, 0xf84d0d04 | only);
}

static inline void jts_arm_pop(const jts_arm *a, uint32_t registers)
{
    const uint32_t only = (uint32_t)__builtin_ctz(registers) << 12;
    if (registers & (registers - 1))
        jts_arm_shared(a, 0xe8bd0000 | registers);
    else
        jts_arm_word(a, 0xe49d0004 | only, 0xf85d0b04 | only);
}

/* Up to 16 d registers. */
static inline void jts_arm_vpush(const jts_arm *a, unsigned first, unsigned count)
{
    jts_arm_shared(a, 0xed2d0b00 | (first & 16) << 18 | (first & 15) << 12 | count * 2);
}

static inline void jts_arm_vpop(const jts_arm *a, unsigned first, unsigned count)
{
    jts_arm_shared(a, 0xecbd0b00 | (first & 16) << 18 | (first & 15) << 12 | count * 2);
}

static inline void jts_arm_mrs_apsr(const jts_arm *a, unsigned to)
{
    jts_arm_word(a, 0xe10f0000 | to << 12, 0xf3ef8000 | to << 8);
}

/* Writes NZCVQ and GE. */
static inline void jts_arm_msr_apsr(const jts_arm *a, unsigned from)
{
    jts_arm_word(a, 0xe12cf000 | from, 0xf3808c00 | from << 16);
}

static inline void jts_arm_vmrs_fpscr(const jts_arm *a, unsigned to)
{
    jts_arm_shared(a, 0xeef10a10 | to << 12);
}

static inline void jts_arm_vmsr_fpscr(const jts_arm *a, unsigned from)
{
    jts_arm_shared(a, 0xeee10a10 | from << 12);
}

/* The thread pointer. */
static inline void jts_arm_mrc_tpidruro(const jts_arm *a, unsigned to)
{
    jts_arm_shared(a, 0xee1d0f70 | to << 12);
}

/* Returns a branch, whose target jts_arm_link then sets. */
static inline size_t jts_arm_b(const jts_arm *a, jts_arm_condition condition)
{
    const size_t branch = a->out->size;
    jts_arm_word(a, (uint32_t)condition << 28 | 0x0a000000,
                 condition == JTS_ARM_ALWAYS ? 0xf0009000 : 0xf0008000 | condition << 22);
    return branch;
}

/* `target` is an offset from the writer's first byte, within 256 KiB of the branch. */
static inline void jts_arm_link(const jts_arm *a, size_t branch, size_t target)
{
    if (a->out->status != JTS_OK)
        return;
    uint32_t word = (uint32_t)jts_word_load(jts_address(a->out->bytes + branch), 4);
    const uint32_t halves = (uint32_t)(target - branch - 4) >> 1;
    const uint32_t low = (halves & 0x7ff) << 16;
    if (!a->thumb)
        word |= (halves - 2) >> 1 & 0xffffff;
    else if (word & 0x10000000)
        word |= low | 0x28000000 | (halves >> 11 & 0x7ff);
    else
        word |= low | (halves >> 30 ? 0x28000400 : 0) | (halves >> 11 & 0x3f);
    jts_patch_int(a->out, branch, word, 4);
}

#endif
