/* x86 and x64, whose encodings differ by a prefix and by how registers are numbered. */
#include "backend.h"

enum { MEMORY_DISP8 = 0x40, MEMORY_DISP32 = 0x80, DIRECT = 0xc0 }; /* the modes of ModRM */
enum { AX = 0, SP = 4, BP = 5 };                                   /* as the hardware has them */

static bool is_x64(const assembler *out)
{
    return out->backend == &backend_x64;
}

static unsigned hardware(const assembler *out, unsigned reg)
{
    static const uint8_t x64[] = {0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
    return is_x64(out) ? x64[reg] : reg;
}

/* An opcode and its ModRM byte, for an operation on a whole word or on 32 bits. */
static void modrm(assembler *out, bool word, unsigned op, unsigned mode, unsigned reg, unsigned rm)
{
    unsigned rex = (unsigned)word << 3 | reg >> 3 << 2 | rm >> 3;
    if (is_x64(out) && rex)
        put8(out, 0x40 | rex);
    if (op > 0xff)
        put8(out, op >> 8);
    put8(out, op);
    put8(out, mode | (reg & 7) << 3 | (rm & 7));
}

static void enter(assembler *out)
{
    put8(out, 0x55);                        /* push ebp */
    modrm(out, true, 0x89, DIRECT, SP, BP); /* mov ebp, esp */
}

static void ret(assembler *out)
{
    put8(out, 0xc3);
}

static void leave(assembler *out)
{
    put8(out, 0xc9);
    ret(out);
}

static void add_sp(assembler *out, int32_t bytes)
{
    modrm(out, true, 0x81, DIRECT, 0, SP);
    put32(out, (uint32_t)bytes);
}

static void move(assembler *out, unsigned to, unsigned from)
{
    modrm(out, true, 0x89, DIRECT, hardware(out, from), hardware(out, to));
}

static void constant(assembler *out, unsigned to, uint64_t value)
{
    unsigned reg = hardware(out, to);
    bool wide = value > UINT32_MAX;
    if (wide || reg > 7)
        put8(out, 0x40 | (unsigned)wide << 3 | reg >> 3);
    put8(out, 0xb8 | (reg & 7));
    put32(out, (uint32_t)value);
    if (wide)
        put32(out, (uint32_t)(value >> 32));
}

static void access_memory(assembler *out, unsigned op, unsigned reg, unsigned base, uint32_t offset)
{
    unsigned rm = hardware(out, base);
    modrm(out, true, op, offset < 128 ? MEMORY_DISP8 : MEMORY_DISP32, hardware(out, reg), rm);
    if ((rm & 7) == SP)
        put8(out, 0x24); /* a SIB byte with no index */
    (offset < 128 ? put8 : put32)(out, offset);
}

static void load(assembler *out, unsigned to, unsigned base, uint32_t offset)
{
    access_memory(out, 0x8b, to, base, offset);
}

static void store(assembler *out, unsigned from, unsigned base, uint32_t offset)
{
    access_memory(out, 0x89, from, base, offset);
}

static void binary(assembler *out, opcode op)
{
    static const unsigned opcodes[] = {
        [OP_ADD] = 0x03,    [OP_SUBTRACT] = 0x2b,     [OP_MULTIPLY] = 0x0faf, [OP_AND] = 0x23,
        [OP_LESS] = 0x0f9c, [OP_LESS_EQUAL] = 0x0f9e, [OP_EQUAL] = 0x0f94,
    };
    unsigned right = hardware(out, out->backend->scratch);
    if (op < OP_LESS) {
        modrm(out, false, opcodes[op], DIRECT, AX, right);
        return;
    }
    modrm(out, false, 0x3b, DIRECT, AX, right);    /* cmp */
    modrm(out, false, opcodes[op], DIRECT, 0, AX); /* setcc al */
    modrm(out, false, 0x0fb6, DIRECT, AX, AX);     /* movzx eax, al */
}

static void call(assembler *out)
{
    modrm(out, false, 0xff, DIRECT, 2, hardware(out, out->backend->scratch));
}

static void jump(assembler *out, unsigned tested, uint32_t target)
{
    if (tested == NO_REGISTER) {
        put8(out, 0xe9); /* jmp */
    } else {
        modrm(out, false, 0x85, DIRECT, hardware(out, tested), hardware(out, tested)); /* test */
        put8(out, 0x0f);
        put8(out, 0x84); /* jz */
    }
    put32(out, target - out->size - 4);
}

const backend backend_x86 = {
    .word_bytes = 4,
    .sp = JTS_X86_ESP,
    .link = NO_REGISTER,
    .result = JTS_X86_EAX,
    .scratch = JTS_X86_ECX,
    .stack_arguments = true,
    .variables = {JTS_X86_EBP, JTS_X86_EBX, JTS_X86_ESI, JTS_X86_EDI},
    .variable_count = 4,
    .encode = {enter, leave, ret, add_sp, move, constant, load, store, binary, call, jump},
};

const backend backend_x64 = {
    .word_bytes = 8,
    .sp = JTS_X64_RSP,
    .link = NO_REGISTER,
    .result = JTS_X64_RAX,
    .scratch = JTS_X64_R11,
    .arguments = {JTS_X64_RDI, JTS_X64_RSI, JTS_X64_RDX, JTS_X64_RCX},
    .variables = {JTS_X64_RBP, JTS_X64_RBX, JTS_X64_R12, JTS_X64_R13, JTS_X64_R14, JTS_X64_R15},
    .variable_count = 6,
    .encode = {enter, leave, ret, add_sp, move, constant, load, store, binary, call, jump},
};
