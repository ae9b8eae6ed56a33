/* Instructions of x86 and x64. Operands are one word wide unless the name says otherwise, and the
 * destination comes first. */
#ifndef JTS_ARCH_X86_ENCODE_H
#define JTS_ARCH_X86_ENCODE_H

#include "base/writer.h"

typedef struct jts_x86 {
    jts_writer *out;
    bool wide; /* x64 */
} jts_x86;

/* The hardware's numbers; r8 to r15 are 8 to 15. The last two are bases of a memory operand. */
enum { JTS_AX, JTS_CX, JTS_DX, JTS_BX, JTS_SP, JTS_BP, JTS_SI, JTS_DI };
enum { JTS_X86_ABSOLUTE = 16, JTS_X86_THREAD };

typedef enum jts_x86_alu_op {
    JTS_X86_ADD,
    JTS_X86_OR,
    JTS_X86_AND = 4,
    JTS_X86_SUB,
    JTS_X86_XOR,
    JTS_X86_CMP
} jts_x86_alu_op;

typedef enum jts_x86_condition {
    JTS_X86_ABOVE_EQUAL = 3,
    JTS_X86_EQUAL,
    JTS_X86_NOT_EQUAL,
    JTS_X86_GREATER_EQUAL = 13
} jts_x86_condition;

/* Instructions of one byte. */
typedef enum jts_x86_plain_op {
    JTS_X86_NOP = 0x90,
    JTS_X86_PUSHF = 0x9c,
    JTS_X86_POPF = 0x9d,
    JTS_X86_RET = 0xc3,
    JTS_X86_LEAVE = 0xc9,
    JTS_X86_CLD = 0xfc,
    JTS_X86_STD = 0xfd
} jts_x86_plain_op;

/* Instructions with one memory operand: the opcode, then the digit that extends it. */
typedef enum jts_x86_memory_op {
    JTS_X86_CALL_MEMORY = 0xff2,
    JTS_X86_PUSH_MEMORY = 0xff6,
    JTS_X86_FNSTCW = 0xd97,
    JTS_X86_FRSTOR = 0xdd4,
    JTS_X86_FNSAVE = 0xdd6,
    JTS_X86_FNSTSW = 0xdd7,
    JTS_X86_FXSAVE = 0x0fae0,
    JTS_X86_FXRSTOR = 0x0fae1,
    JTS_X86_LDMXCSR = 0x0fae2,
    JTS_X86_STMXCSR = 0x0fae3,
    JTS_X86_XSAVE = 0x0fae4,
    JTS_X86_XRSTOR = 0x0fae5,
    JTS_X86_XSAVEC = 0x0fc74
} jts_x86_memory_op;

/* The hardware's number for one of <jitscope/isa.h>'s. */
static inline unsigned jts_x86_register(const jts_x86 *a, unsigned dwarf)
{
    static const uint8_t low[] = {JTS_AX, JTS_DX, JTS_CX, JTS_BX, JTS_SI, JTS_DI, JTS_BP, JTS_SP};
    return a->wide && dwarf < JTS_COUNT(low) ? low[dwarf] : dwarf;
}

static inline void jts_x86_byte(const jts_x86 *a, unsigned byte)
{
    jts_put_int(a->out, byte, 1);
}

static inline void jts_x86_opcode(const jts_x86 *a, bool word, unsigned opcode, unsigned reg,
                                  unsigned rm)
{
    const unsigned rex = (word && a->wide ? 8 : 0) | (reg & 8) >> 1 | (rm & 8) >> 3;
    if (rex)
        jts_x86_byte(a, 0x40 | rex);
    if (opcode > 0xff)
        jts_x86_byte(a, opcode >> 8);
    jts_x86_byte(a, opcode);
}

/* A short offset counts in units of `scale`. */
static inline void jts_x86_address(const jts_x86 *a, unsigned reg, unsigned base, int32_t offset,
                                   int32_t scale)
{
    const unsigned field = (reg & 7) << 3;
    if (base >= JTS_X86_ABSOLUTE) {
        jts_put_int(a->out, field | (a->wide ? 0x2504 : 0x05), a->wide ? 2 : 1);
        jts_put_int(a->out, (uint32_t)offset, 4);
        return;
    }
    const bool none = offset == 0 && (base & 7) != JTS_BP;
    const bool small = offset % scale == 0 && offset / scale == (int8_t)(offset / scale);
    jts_x86_byte(a, (none ? 0 : small ? 0x40 : 0x80) | field | (base & 7));
    if ((base & 7) == JTS_SP)
        jts_x86_byte(a, 0x24);
    if (!none)
        jts_put_int(a->out, (uint32_t)(small ? offset / scale : offset), small ? 1 : 4);
}

static inline void jts_x86_with_memory(const jts_x86 *a, bool word, unsigned opcode, unsigned reg,
                                       unsigned base, int32_t offset)
{
    if (base == JTS_X86_THREAD)
        jts_x86_byte(a, a->wide ? 0x64 : 0x65);
    jts_x86_opcode(a, word, opcode, reg, base);
    jts_x86_address(a, reg, base, offset, 1);
}

static inline void jts_x86_with_register(const jts_x86 *a, bool word, unsigned opcode, unsigned reg,
                                         unsigned rm)
{
    jts_x86_opcode(a, word, opcode, reg, rm);
    jts_x86_byte(a, 0xc0 | (reg & 7) << 3 | (rm & 7));
}

static inline void jts_x86_plain(const jts_x86 *a, jts_x86_plain_op op)
{
    jts_x86_byte(a, op);
}

static inline void jts_x86_memory(const jts_x86 *a, jts_x86_memory_op op, unsigned base,
                                  int32_t offset)
{
    jts_x86_with_memory(a, false, op >> 4, op & 7, base, offset);
}

static inline void jts_x86_push(const jts_x86 *a, unsigned reg)
{
    jts_x86_opcode(a, false, 0x50 | (reg & 7), 0, reg);
}

static inline void jts_x86_pop(const jts_x86 *a, unsigned reg)
{
    jts_x86_opcode(a, false, 0x58 | (reg & 7), 0, reg);
}

static inline void jts_x86_mov(const jts_x86 *a, unsigned to, unsigned from)
{
    jts_x86_with_register(a, true, 0x89, from, to);
}

static inline void jts_x86_mov_imm(const jts_x86 *a, unsigned to, uint64_t value)
{
    const bool large = a->wide && value > UINT32_MAX;
    jts_x86_opcode(a, large, 0xb8 | (to & 7), 0, to);
    jts_put_int(a->out, value, large ? 8 : 4);
}

static inline void jts_x86_load(const jts_x86 *a, unsigned to, unsigned base, int32_t offset)
{
    jts_x86_with_memory(a, true, 0x8b, to, base, offset);
}

static inline void jts_x86_store(const jts_x86 *a, unsigned base, int32_t offset, unsigned from)
{
    jts_x86_with_memory(a, true, 0x89, from, base, offset);
}

static inline void jts_x86_load32(const jts_x86 *a, unsigned to, unsigned base, int32_t offset)
{
    jts_x86_with_memory(a, false, 0x8b, to, base, offset);
}

static inline void jts_x86_store32(const jts_x86 *a, unsigned base, int32_t offset, unsigned from)
{
    jts_x86_with_memory(a, false, 0x89, from, base, offset);
}

static inline void jts_x86_store_imm(const jts_x86 *a, unsigned base, int32_t offset, int32_t value)
{
    jts_x86_with_memory(a, true, 0xc7, 0, base, offset);
    jts_put_int(a->out, (uint32_t)value, 4);
}

/* Loads ax from any address. */
static inline void jts_x86_load_ax(const jts_x86 *a, jts_addr address)
{
    jts_x86_opcode(a, true, 0xa1, 0, 0);
    jts_put_int(a->out, address, a->wide ? 8 : 4);
}

static inline void jts_x86_lea(const jts_x86 *a, unsigned to, unsigned base, int32_t offset)
{
    jts_x86_with_memory(a, true, 0x8d, to, base, offset);
}

static inline void jts_x86_alu(const jts_x86 *a, jts_x86_alu_op op, unsigned to, unsigned from)
{
    jts_x86_with_register(a, true, op << 3 | 1, from, to);
}

static inline void jts_x86_alu_load(const jts_x86 *a, jts_x86_alu_op op, unsigned to, unsigned base,
                                    int32_t offset)
{
    jts_x86_with_memory(a, true, op << 3 | 3, to, base, offset);
}

static inline void jts_x86_alu_imm(const jts_x86 *a, jts_x86_alu_op op, unsigned to, int32_t value)
{
    const bool small = value == (int8_t)value;
    jts_x86_with_register(a, true, small ? 0x83 : 0x81, op, to);
    jts_put_int(a->out, (uint32_t)value, small ? 1 : 4);
}

static inline void jts_x86_alu_memory_imm(const jts_x86 *a, jts_x86_alu_op op, unsigned base,
                                          int32_t offset, int8_t value)
{
    jts_x86_with_memory(a, true, 0x83, op, base, offset);
    jts_x86_byte(a, (uint8_t)value);
}

static inline void jts_x86_test_byte(const jts_x86 *a, unsigned base, int32_t offset, uint8_t mask)
{
    jts_x86_with_memory(a, false, 0xf6, 0, base, offset);
    jts_x86_byte(a, mask);
}

static inline void jts_x86_call_register(const jts_x86 *a, unsigned reg)
{
    jts_x86_with_register(a, false, 0xff, 2, reg);
}

static inline void jts_x86_jmp_register(const jts_x86 *a, unsigned reg)
{
    jts_x86_with_register(a, false, 0xff, 4, reg);
}

/* The prefix of an indirect call or jump that needs no landing pad. */
static inline void jts_x86_notrack(const jts_x86 *a)
{
    jts_x86_byte(a, 0x3e);
}

static inline void jts_x86_endbr(const jts_x86 *a)
{
    jts_put_int(a->out, a->wide ? 0xfa1e0ff3 : 0xfb1e0ff3, 4);
}

static inline void jts_x86_emms(const jts_x86 *a)
{
    jts_put_int(a->out, 0x770f, 2);
}

static inline void jts_x86_fninit(const jts_x86 *a)
{
    jts_put_int(a->out, 0xe3db, 2);
}

static inline void jts_x86_xgetbv(const jts_x86 *a)
{
    jts_put_int(a->out, 0xd0010f, 3);
}

static inline void jts_x86_vzeroupper(const jts_x86 *a)
{
    jts_put_int(a->out, 0x77f8c5, 3);
}

/* kmovq, from or to memory at one of the first eight registers. */
static inline void jts_x86_move_mask(const jts_x86 *a, bool load, unsigned mask, unsigned base,
                                     int32_t offset)
{
    jts_put_int(a->out, load ? 0x90f8e1c4 : 0x91f8e1c4, 4);
    jts_x86_address(a, mask, base, offset, 1);
}

/* movups or vmovups of 16, 32 or 64 bytes. Registers from 16 up take all 64. */
static inline void jts_x86_move_vector(const jts_x86 *a, unsigned opcode, unsigned reg,
                                       unsigned bytes, unsigned base, int32_t offset)
{
    const unsigned inverted = ~((reg & 8) << 4 | (base & 8) << 2 | (reg & 16));
    if (bytes == 16) {
        jts_x86_opcode(a, false, 0x0f00 | opcode, reg, base);
    } else if (bytes == 64) {
        jts_put_int(a->out, 0x487c0162 | (inverted & 0xf0) << 8, 4);
        jts_x86_byte(a, opcode);
    } else if (base & 8) {
        jts_put_int(a->out, opcode << 24 | 0x7c01c4 | (inverted & 0xe0) << 8, 4);
    } else {
        jts_put_int(a->out, opcode << 16 | 0x7cc5 | (inverted & 0x80) << 8, 3);
    }
    jts_x86_address(a, reg, base, offset, bytes == 64 ? 64 : 1);
}

static inline void jts_x86_load_vector(const jts_x86 *a, unsigned to, unsigned bytes, unsigned base,
                                       int32_t offset)
{
    jts_x86_move_vector(a, 0x10, to, bytes, base, offset);
}

static inline void jts_x86_store_vector(const jts_x86 *a, unsigned base, int32_t offset,
                                        unsigned from, unsigned bytes)
{
    jts_x86_move_vector(a, 0x11, from, bytes, base, offset);
}

/* Those that follow return a branch, whose target jts_x86_link then sets. */
static inline size_t jts_x86_branch(const jts_x86 *a, unsigned opcode)
{
    jts_x86_opcode(a, false, opcode, 0, 0);
    jts_put_int(a->out, 0, 4);
    return a->out->size;
}

static inline size_t jts_x86_jmp(const jts_x86 *a)
{
    return jts_x86_branch(a, 0xe9);
}

static inline size_t jts_x86_jcc(const jts_x86 *a, jts_x86_condition condition)
{
    return jts_x86_branch(a, 0x0f80 | condition);
}

/* x64 only. */
static inline size_t jts_x86_lea_rip(const jts_x86 *a, unsigned to)
{
    jts_x86_opcode(a, true, 0x8d, to, 0);
    return jts_x86_branch(a, (to & 7) << 3 | 5);
}

/* `target` is an offset from the writer's first byte. */
static inline void jts_x86_link(const jts_x86 *a, size_t branch, uint64_t target)
{
    if (a->out->status == JTS_OK)
        jts_patch_int(a->out, branch - 4, target - branch, 4);
}

#endif
