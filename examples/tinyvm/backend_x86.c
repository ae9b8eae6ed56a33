/* x86 and x64, whose encodings differ by a prefix and by how registers are numbered. */
#include "backend.h"

enum { MEMORY = 0x80, DIRECT = 0xc0 }; /* modes of ModRM */
enum { SP = 4 };                       /* as the hardware has it */

/* One to four bytes, in the order that they are written in. */
static void put(assembler *out, uint32_t encoding)
{
    if (encoding > 0xff)
        put(out, encoding >> 8);
    out->bytes[out->size++] = (uint8_t)encoding;
}

static unsigned hardware(const assembler *out, unsigned reg)
{
    static const uint8_t x64[] = {0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
    return out->backend == &backend_x64 ? x64[reg] : reg;
}

/* An opcode and its ModRM byte, for an operation on a whole word or on 32 bits. */
static void modrm(assembler *out, bool word, unsigned op, unsigned mode, unsigned reg, unsigned rm)
{
    if (out->backend == &backend_x64)
        put(out, 0x40 | (unsigned)word << 3 | reg >> 3 << 2 | rm >> 3);
    put(out, op << 8 | mode | (reg & 7) << 3 | (rm & 7));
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
        put(out, 0x40 | (unsigned)wide << 3 | reg >> 3);
    put(out, 0xb8 | (reg & 7));
    put32(out, (uint32_t)value);
    if (wide)
        put32(out, (uint32_t)(value >> 32));
}

static void transfer(assembler *out, direction way, unsigned reg, unsigned base, uint32_t offset)
{
    modrm(out, true, way == LOAD ? 0x8b : 0x89, MEMORY, hardware(out, reg), hardware(out, base));
    if ((hardware(out, base) & 7) == SP)
        put(out, 0x24); /* a SIB byte with no index */
    put32(out, offset);
}

static void jump(assembler *out, unsigned tested, uint32_t target)
{
    if (tested != NO_REGISTER)
        modrm(out, false, 0x85, DIRECT, hardware(out, tested), hardware(out, tested)); /* test */
    put(out, tested == NO_REGISTER ? 0xe9 : 0x0f84); /* jmp or jz */
    put32(out, target - out->size - 4);
}

const backend backend_x86 = {
    .word_bytes = 4,
    .sp = JTS_X86_ESP,
    .link = NO_REGISTER,
    .result = JTS_X86_EAX,
    .scratch = JTS_X86_ECX,
    .stack_arguments = true,
    .arguments = {JTS_X86_EAX, JTS_X86_EAX, JTS_X86_EAX, JTS_X86_EAX},
    .variables = {JTS_X86_EBP, JTS_X86_EBX, JTS_X86_ESI, JTS_X86_EDI},
    .variable_count = 4,
    .enter = {0x55, 0x89e5}, /* push ebp; mov ebp, esp */
    .leave = {0xc9, 0xc3},
    .ret = {0xc3},
    .call = {0xffd1},
    .arithmetic = {0x01c8, 0x29c8, 0x0fafc1, 0x21c8},
    /* cmp; setl or sete al; movzx eax, al */
    .compare = {{0x39c8, 0x0f9cc0, 0x0fb6c0}, {0x39c8, 0x0f94c0, 0x0fb6c0}},
    .encode = {put, add_sp, move, constant, transfer, jump},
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
    .enter = {0x55, 0x4889e5},
    .leave = {0xc9, 0xc3},
    .ret = {0xc3},
    .call = {0x41ffd3},
    .arithmetic = {0x4401d8, 0x4429d8, 0x410fafc3, 0x4421d8},
    .compare = {{0x4439d8, 0x0f9cc0, 0x0fb6c0}, {0x4439d8, 0x0f94c0, 0x0fb6c0}},
    .encode = {put, add_sp, move, constant, transfer, jump},
};
