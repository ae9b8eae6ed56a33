/* x86 with cdecl, and x64 with System V or Win64. */
#include "sim/guest.h"

#define X86_MSR_FS_BASE 0xc0000100U
#define X86_MSR_GS_BASE 0xc0000101U

enum { X87_ALL_EMPTY = 0xffff, X87_DEFAULT_CONTROL = 0x37f, SSE_DEFAULT_CONTROL = 0x1f80 };
enum { X86_CR4_FXSR = 1 << 9, WIN64_SHADOW_BYTES = 32 };

/* A bit per register, by its number in an instruction. */
enum { X86_VOLATILE = 0x007, SYSTEM_V_VOLATILE = 0xfc7, WIN64_VOLATILE = 0xf07 };

static uc_err empty_x87_stack(uc_engine *engine)
{
    const uc_err error = jts_sim_write_reg(engine, UC_X86_REG_FPSW, 0);
    return error ? error : jts_sim_write_reg(engine, UC_X86_REG_FPTAG, X87_ALL_EMPTY);
}

static uc_err start_with_segment(uc_engine *engine, uint32_t segment_base, jts_addr thread_pointer)
{
    const uc_x86_msr base = {.rid = segment_base, .value = thread_pointer};
    uc_err error = uc_reg_write(engine, UC_X86_REG_MSR, &base);
    error = error ? error : jts_sim_write_reg(engine, UC_X86_REG_CR4, X86_CR4_FXSR);
    error = error ? error : jts_sim_write_reg(engine, UC_X86_REG_FPCW, X87_DEFAULT_CONTROL);
    error = error ? error : jts_sim_write_reg(engine, UC_X86_REG_MXCSR, SSE_DEFAULT_CONTROL);
    return error ? error : empty_x87_stack(engine);
}

static uc_err start_x86(uc_engine *engine, jts_addr thread_pointer)
{
    return start_with_segment(engine, X86_MSR_GS_BASE, thread_pointer);
}

static uc_err start_x64(uc_engine *engine, jts_addr thread_pointer)
{
    return start_with_segment(engine, X86_MSR_FS_BASE, thread_pointer);
}

static void place_x86_args(jts_plan *plan)
{
    static const int none[] = {0};
    jts_plan_in_order(plan, none, none);
}

static void place_x64_args(jts_plan *plan)
{
    static const int win64[] = {UC_X86_REG_RCX, UC_X86_REG_RDX, UC_X86_REG_R8, UC_X86_REG_R9};
    static const int integers[] = {UC_X86_REG_RDI,
                                   UC_X86_REG_RSI,
                                   UC_X86_REG_RDX,
                                   UC_X86_REG_RCX,
                                   UC_X86_REG_R8,
                                   UC_X86_REG_R9,
                                   0};
    static const int floats[] = {UC_X86_REG_XMM0, UC_X86_REG_XMM1, UC_X86_REG_XMM2,
                                 UC_X86_REG_XMM3, UC_X86_REG_XMM4, UC_X86_REG_XMM5,
                                 UC_X86_REG_XMM6, UC_X86_REG_XMM7, 0};
    if (!plan->signature.win64) {
        jts_plan_in_order(plan, integers, floats);
        return;
    }
    plan->stack_bytes = WIN64_SHADOW_BYTES;
    for (unsigned i = 0; i < plan->signature.count; i++) {
        if (i < JTS_COUNT(win64))
            plan->args[i].reg = jts_type_is_float(plan->signature.args[i]) ? floats[i] : win64[i];
        else
            jts_plan_on_stack(plan, i, 8);
    }
}

static void put_scrambling(jts_writer *out, unsigned general, unsigned vector_count)
{
    jts_put_int(out, 0x90, 1); /* nop */
    for (unsigned reg = 0; reg < 16; reg++) {
        if (general >> reg & 1) {
            jts_put(out, "\x41", reg / 8);
            jts_put_int(out, 0xb8 + reg % 8, 1); /* mov reg, junk */
            jts_put_int(out, JTS_SIM_JUNK, 4);
        }
    }
    jts_put(out, "\x66\x0f\x6e\xc0", 4); /* movd xmm0, eax */
    for (unsigned reg = 1; reg < vector_count; reg++) {
        jts_put(out, "\x44", reg / 8);
        jts_put_int(out, 0xc0280f | reg % 8 << 19, 3); /* movaps xmmN, xmm0 */
    }
    jts_put(out, "\x39\xc4", 2); /* cmp esp, eax */
}

/* `opcode` ends with a ModRM byte that asks for a SIB byte. */
static void put_absolute(jts_writer *out, const char *opcode, jts_addr address)
{
    jts_put_text(out, opcode);
    jts_put_int(out, 0x25, 1);
    jts_put_int(out, address, 4);
}

static void emit_x86_trampoline(jts_writer *out, const jts_signature *signature, jts_addr result)
{
    put_scrambling(out, X86_VOLATILE, 8);
    if (jts_type_is_float(signature->result))
        put_absolute(out, signature->result == 'd' ? "\xdd\x04" : "\xd9\x04", result); /* fld */
    else if (signature->result != 'v')
        put_absolute(out, "\x8b\x04", result); /* mov eax */
    if (signature->result == 'l')
        put_absolute(out, "\x8b\x14", result + 4); /* mov edx */
    jts_put_int(out, 0xc3, 1);                     /* ret */
}

static void emit_x64_trampoline(jts_writer *out, const jts_signature *signature, jts_addr result)
{
    put_scrambling(out, signature->win64 ? WIN64_VOLATILE : SYSTEM_V_VOLATILE,
                   signature->win64 ? 6 : 16);
    for (unsigned at = 8; signature->win64 && at <= WIN64_SHADOW_BYTES; at += 8)
        jts_put_int(out, 0x24448948 | (uint64_t)at << 32, 5); /* mov [rsp + at], rax */
    if (jts_type_is_float(signature->result))
        put_absolute(out, "\xf3\x0f\x7e\x04", result); /* movq xmm0 */
    else if (signature->result != 'v')
        put_absolute(out, "\x48\x8b\x04", result); /* mov rax */
    jts_put_int(out, 0xc3, 1);                     /* ret */
}

/* The host may have no 80-bit type. */
static double x87_to_double(uint64_t mantissa, unsigned sign_and_exponent)
{
    enum { X87_BIAS = 16383, X87_NOT_FINITE = 0x7fff };
    const int exponent = (int)(sign_and_exponent & X87_NOT_FINITE);
    double value = __builtin_ldexp((double)mantissa, exponent - X87_BIAS - 63);
    if (exponent == X87_NOT_FINITE) {
        const uint64_t bits = UINT64_C(0x7ff) << 52 | mantissa << 1 >> 12;
        memcpy(&value, &bits, sizeof value);
    }
    return sign_and_exponent > X87_NOT_FINITE ? -value : value;
}

static uint64_t take_x86_result(uc_engine *engine, char type)
{
    if (!jts_type_is_float(type))
        return jts_sim_read_reg(engine, UC_X86_REG_EAX) | jts_sim_read_reg(engine, UC_X86_REG_EDX)
                                                              << 32;
    uint64_t top[2] = {0};
    uc_reg_read(engine, UC_X86_REG_ST0, top);
    (void)empty_x87_stack(engine);
    const double wide = x87_to_double(top[0], (uint16_t)top[1]);
    const float narrow = (float)wide;
    uint64_t bits = 0;
    if (type == 'd')
        memcpy(&bits, &wide, sizeof wide);
    else
        memcpy(&bits, &narrow, sizeof narrow);
    return bits;
}

static uint64_t take_x64_result(uc_engine *engine, char type)
{
    return jts_sim_read_reg(engine, jts_type_is_float(type) ? UC_X86_REG_XMM0 : UC_X86_REG_RAX);
}

const jts_guest jts_guest_x86 = {
    .uc_arch = UC_ARCH_X86,
    .uc_mode = UC_MODE_32,
    .cpu = {.vector_bytes = 16, .vector_count = 8},
    .pc = UC_X86_REG_EIP,
    .general = {UC_X86_REG_EAX, UC_X86_REG_ECX, UC_X86_REG_EDX, UC_X86_REG_EBX, UC_X86_REG_ESP,
                UC_X86_REG_EBP, UC_X86_REG_ESI, UC_X86_REG_EDI},
    .nop_bytes = 1,
    .start = start_x86,
    .place_args = place_x86_args,
    .emit_trampoline = emit_x86_trampoline,
    .take_result = take_x86_result,
};

const jts_guest jts_guest_x64 = {
    .uc_arch = UC_ARCH_X86,
    .uc_mode = UC_MODE_64,
    .cpu = {.vector_bytes = 16, .vector_count = 16},
    .pc = UC_X86_REG_RIP,
    .general = {UC_X86_REG_RAX, UC_X86_REG_RDX, UC_X86_REG_RCX, UC_X86_REG_RBX, UC_X86_REG_RSI,
                UC_X86_REG_RDI, UC_X86_REG_RBP, UC_X86_REG_RSP, UC_X86_REG_R8, UC_X86_REG_R9,
                UC_X86_REG_R10, UC_X86_REG_R11, UC_X86_REG_R12, UC_X86_REG_R13, UC_X86_REG_R14,
                UC_X86_REG_R15},
    .nop_bytes = 1,
    .ignored_trap = UC_X86_INS_SYSCALL,
    .start = start_x64,
    .place_args = place_x64_args,
    .emit_trampoline = emit_x64_trampoline,
    .take_result = take_x64_result,
};
