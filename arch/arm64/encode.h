/* Instructions of AArch64, on 64-bit registers unless the name says otherwise. Operands are in the
 * assembler's order, and register 31 is sp or xzr as it is there. */
#ifndef JTS_ARCH_ARM64_ENCODE_H
#define JTS_ARCH_ARM64_ENCODE_H

#include "base/writer.h"

typedef enum jts_arm64_plain_op {
    JTS_ARM64_NOP = 0x01f,
    JTS_ARM64_PACIASP = 0x33f,
    JTS_ARM64_AUTIASP = 0x3bf,
    JTS_ARM64_BTI_C = 0x45f
} jts_arm64_plain_op;

typedef enum jts_arm64_index {
    JTS_ARM64_POST_INDEX = 1,
    JTS_ARM64_OFFSET,
    JTS_ARM64_PRE_INDEX
} jts_arm64_index;

typedef enum jts_arm64_system {
    JTS_ARM64_NZCV = 0x5a10,
    JTS_ARM64_FPCR = 0x5a20,
    JTS_ARM64_FPSR = 0x5a21,
    JTS_ARM64_TPIDR = 0x5e82
} jts_arm64_system;

typedef enum jts_arm64_condition {
    JTS_ARM64_EQ,
    JTS_ARM64_NE,
    JTS_ARM64_GE = 10
} jts_arm64_condition;

static inline void jts_arm64_word(jts_writer *out, uint32_t word)
{
    jts_put_int(out, word, 4);
}

static inline void jts_arm64_plain(jts_writer *out, jts_arm64_plain_op op)
{
    jts_arm64_word(out, 0xd5032000 | op);
}

/* Adds or subtracts up to 4095. */
static inline void jts_arm64_add_imm(jts_writer *out, unsigned to, unsigned from, int32_t value)
{
    const uint32_t amount = (uint32_t)(value < 0 ? -value : value);
    jts_arm64_word(out, (value < 0 ? 0xd1000000 : 0x91000000) | amount << 10 | from << 5 | to);
}

/* To and from sp too. */
static inline void jts_arm64_mov(jts_writer *out, unsigned to, unsigned from)
{
    if (to == 31 || from == 31)
        jts_arm64_add_imm(out, to, from, 0);
    else
        jts_arm64_word(out, 0xaa0003e0 | from << 16 | to);
}

/* A movz and as many movk as the value needs. */
static inline void jts_arm64_mov_imm(jts_writer *out, unsigned to, uint64_t value)
{
    uint32_t opcode = 0xd2800000;
    for (unsigned part = 0; part < 4; part++) {
        const uint32_t bits = (uint16_t)(value >> 16 * part);
        if (bits || (!value && !part)) {
            jts_arm64_word(out, opcode | part << 21 | bits << 5 | to);
            opcode = 0xf2800000;
        }
    }
}

static inline void jts_arm64_add(jts_writer *out, unsigned to, unsigned left, unsigned right)
{
    jts_arm64_word(out, 0x8b000000 | right << 16 | left << 5 | to);
}

static inline void jts_arm64_cmp_imm(jts_writer *out, unsigned reg, uint32_t value)
{
    jts_arm64_word(out, 0xf100001f | value << 10 | reg << 5);
}

/* and to, from, #-16 */
static inline void jts_arm64_align16(jts_writer *out, unsigned to, unsigned from)
{
    jts_arm64_word(out, 0x927cec00 | from << 5 | to);
}

/* `opcode` is the unscaled form's. An offset takes the scaled form where it can. */
static inline void jts_arm64_transfer(jts_writer *out, uint32_t opcode, int32_t bytes, unsigned reg,
                                      unsigned base, int32_t offset, jts_arm64_index index)
{
    if (index == JTS_ARM64_OFFSET && offset >= 0 && offset % bytes == 0)
        opcode |= 1u << 24 | (uint32_t)(offset / bytes) << 10;
    else
        opcode |= ((uint32_t)offset & 0x1ff) << 12 | (index == JTS_ARM64_OFFSET ? 0 : index << 10);
    jts_arm64_word(out, opcode | base << 5 | reg);
}

static inline void jts_arm64_ldr(jts_writer *out, unsigned reg, unsigned base, int32_t offset,
                                 jts_arm64_index index)
{
    jts_arm64_transfer(out, 0xf8400000, 8, reg, base, offset, index);
}

static inline void jts_arm64_str(jts_writer *out, unsigned reg, unsigned base, int32_t offset,
                                 jts_arm64_index index)
{
    jts_arm64_transfer(out, 0xf8000000, 8, reg, base, offset, index);
}

static inline void jts_arm64_ldr32(jts_writer *out, unsigned reg, unsigned base, int32_t offset)
{
    jts_arm64_transfer(out, 0xb8400000, 4, reg, base, offset, JTS_ARM64_OFFSET);
}

static inline void jts_arm64_str32(jts_writer *out, unsigned reg, unsigned base, int32_t offset)
{
    jts_arm64_transfer(out, 0xb8000000, 4, reg, base, offset, JTS_ARM64_OFFSET);
}

static inline void jts_arm64_ldr_q(jts_writer *out, unsigned reg, unsigned base, int32_t offset)
{
    jts_arm64_transfer(out, 0x3cc00000, 16, reg, base, offset, JTS_ARM64_OFFSET);
}

static inline void jts_arm64_str_q(jts_writer *out, unsigned reg, unsigned base, int32_t offset)
{
    jts_arm64_transfer(out, 0x3c800000, 16, reg, base, offset, JTS_ARM64_OFFSET);
}

static inline void jts_arm64_pair(jts_writer *out, uint32_t opcode, unsigned first, unsigned second,
                                  unsigned base, int32_t units)
{
    jts_arm64_word(out, opcode | ((uint32_t)units & 0x7f) << 15 | second << 10 | base << 5 | first);
}

static inline void jts_arm64_ldp(jts_writer *out, unsigned first, unsigned second, unsigned base,
                                 int32_t offset, jts_arm64_index index)
{
    jts_arm64_pair(out, 0xa8400000 | index << 23, first, second, base, offset / 8);
}

static inline void jts_arm64_stp(jts_writer *out, unsigned first, unsigned second, unsigned base,
                                 int32_t offset, jts_arm64_index index)
{
    jts_arm64_pair(out, 0xa8000000 | index << 23, first, second, base, offset / 8);
}

static inline void jts_arm64_ldp_q(jts_writer *out, unsigned first, unsigned second, unsigned base,
                                   int32_t offset)
{
    jts_arm64_pair(out, 0xad400000, first, second, base, offset / 16);
}

static inline void jts_arm64_stp_q(jts_writer *out, unsigned first, unsigned second, unsigned base,
                                   int32_t offset)
{
    jts_arm64_pair(out, 0xad000000, first, second, base, offset / 16);
}

/* SVE's ldr and str of a z or p register. `slot` counts in that register's size. */
static inline void jts_arm64_transfer_sve(jts_writer *out, bool load, bool predicate, unsigned reg,
                                          unsigned base, unsigned slot)
{
    const uint32_t opcode = (load ? 0x85800000 : 0xe5800000) | (predicate ? 0 : 0x4000);
    jts_arm64_word(out, opcode | slot >> 3 << 16 | (slot & 7) << 10 | base << 5 | reg);
}

static inline void jts_arm64_addvl(jts_writer *out, unsigned to, unsigned from, int32_t vectors)
{
    jts_arm64_word(out, 0x04205000 | from << 16 | ((uint32_t)vectors & 0x3f) << 5 | to);
}

static inline void jts_arm64_rdffr(jts_writer *out, unsigned predicate)
{
    jts_arm64_word(out, 0x2519f000 | predicate);
}

static inline void jts_arm64_wrffr(jts_writer *out, unsigned predicate)
{
    jts_arm64_word(out, 0x25289000 | predicate << 5);
}

static inline void jts_arm64_mrs(jts_writer *out, unsigned to, jts_arm64_system from)
{
    jts_arm64_word(out, 0xd5300000 | from << 5 | to);
}

static inline void jts_arm64_msr(jts_writer *out, jts_arm64_system to, unsigned from)
{
    jts_arm64_word(out, 0xd5100000 | to << 5 | from);
}

static inline void jts_arm64_br(jts_writer *out, unsigned reg)
{
    jts_arm64_word(out, 0xd61f0000 | reg << 5);
}

static inline void jts_arm64_blr(jts_writer *out, unsigned reg)
{
    jts_arm64_word(out, 0xd63f0000 | reg << 5);
}

static inline void jts_arm64_ret(jts_writer *out)
{
    jts_arm64_word(out, 0xd65f03c0);
}

/* Those that follow return a branch, whose target jts_arm64_link then sets. */
static inline size_t jts_arm64_branch(jts_writer *out, uint32_t opcode)
{
    const size_t branch = out->size;
    jts_arm64_word(out, opcode);
    return branch;
}

static inline size_t jts_arm64_b(jts_writer *out)
{
    return jts_arm64_branch(out, 0x14000000);
}

static inline size_t jts_arm64_b_cond(jts_writer *out, jts_arm64_condition condition)
{
    return jts_arm64_branch(out, 0x54000000 | condition);
}

static inline size_t jts_arm64_adr(jts_writer *out, unsigned to)
{
    return jts_arm64_branch(out, 0x10000000 | to);
}

/* `target` is an offset from the writer's first byte. */
static inline void jts_arm64_link(jts_writer *out, size_t branch, uint64_t target)
{
    if (out->status != JTS_OK)
        return;
    const uint32_t opcode = (uint32_t)jts_word_load(jts_address(out->bytes + branch), 4);
    const uint32_t words = (uint32_t)((target - branch) >> 2);
    const bool far_reaching = (opcode & 0x7c000000) == 0x14000000;
    jts_patch_int(out, branch, opcode | (far_reaching ? words & 0x3ffffff : (words & 0x7ffff) << 5),
                  4);
}

#endif
