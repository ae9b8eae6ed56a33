/* AArch64 with the AAPCS64. */
#include "sim/guest.h"

enum { ARM64_LAST_VOLATILE = 18, ARM64_CPACR_VECTORS = 3 << 20 };

static uc_err start_arm64(uc_engine *engine, jts_addr thread_pointer)
{
    const uc_err error = jts_sim_write_reg(engine, UC_ARM64_REG_CPACR_EL1, ARM64_CPACR_VECTORS);
    return error ? error : jts_sim_write_reg(engine, UC_ARM64_REG_TPIDR_EL0, thread_pointer);
}

static void place_arm64_args(jts_plan *plan)
{
    static const int integers[] = {UC_ARM64_REG_X0, UC_ARM64_REG_X1, UC_ARM64_REG_X2,
                                   UC_ARM64_REG_X3, UC_ARM64_REG_X4, UC_ARM64_REG_X5,
                                   UC_ARM64_REG_X6, UC_ARM64_REG_X7, 0};
    static const int floats[] = {UC_ARM64_REG_D0, UC_ARM64_REG_D1, UC_ARM64_REG_D2,
                                 UC_ARM64_REG_D3, UC_ARM64_REG_D4, UC_ARM64_REG_D5,
                                 UC_ARM64_REG_D6, UC_ARM64_REG_D7, 0};
    jts_plan_in_order(plan, integers, floats);
}

static void put_a64(jts_writer *out, uint32_t instruction)
{
    jts_put_int(out, instruction, 4);
}

static void a64_constant(jts_writer *out, unsigned reg, uint32_t value)
{
    put_a64(out, 0x52800000 | (value & 0xffff) << 5 | reg); /* movz */
    put_a64(out, 0x72a00000 | (value >> 16) << 5 | reg);    /* movk, lsl #16 */
}

static void emit_arm64_trampoline(jts_writer *out, const jts_signature *signature, jts_addr result)
{
    put_a64(out, 0xd503201f); /* nop */
    a64_constant(out, 0, JTS_SIM_JUNK);
    for (unsigned reg = 1; reg <= ARM64_LAST_VOLATILE; reg++)
        put_a64(out, 0xaa0003e0 | reg); /* mov xN, x0 */
    /* A callee keeps only the low halves of v8 to v15. */
    for (unsigned reg = 0; reg < 32; reg++)
        put_a64(out, (reg / 8 == 1 ? 0x4e181c00 : 0x4e080c00) | reg); /* mov vN.d[1] or dup, x0 */
    a64_constant(out, JTS_ARM64_IP0, (uint32_t)result);
    put_a64(out, 0xeb10001f); /* cmp x0, x16 */
    if (signature->result != 'v')
        put_a64(out, jts_type_is_float(signature->result) ? 0xfd400200 : 0xf9400200); /* ldr */
    put_a64(out, 0xd65f03c0);                                                         /* ret */
}

static uint64_t take_arm64_result(uc_engine *engine, char type)
{
    return jts_sim_read_reg(engine, jts_type_is_float(type) ? UC_ARM64_REG_D0 : UC_ARM64_REG_X0);
}

const jts_guest jts_guest_arm64 = {
    .uc_arch = UC_ARCH_ARM64,
    .uc_mode = UC_MODE_ARM,
    .cpu = {.vector_bytes = 16, .vector_count = 32},
    .pc = UC_ARM64_REG_PC,
    .general = {UC_ARM64_REG_X0,  UC_ARM64_REG_X1,  UC_ARM64_REG_X2,  UC_ARM64_REG_X3,
                UC_ARM64_REG_X4,  UC_ARM64_REG_X5,  UC_ARM64_REG_X6,  UC_ARM64_REG_X7,
                UC_ARM64_REG_X8,  UC_ARM64_REG_X9,  UC_ARM64_REG_X10, UC_ARM64_REG_X11,
                UC_ARM64_REG_X12, UC_ARM64_REG_X13, UC_ARM64_REG_X14, UC_ARM64_REG_X15,
                UC_ARM64_REG_X16, UC_ARM64_REG_X17, UC_ARM64_REG_X18, UC_ARM64_REG_X19,
                UC_ARM64_REG_X20, UC_ARM64_REG_X21, UC_ARM64_REG_X22, UC_ARM64_REG_X23,
                UC_ARM64_REG_X24, UC_ARM64_REG_X25, UC_ARM64_REG_X26, UC_ARM64_REG_X27,
                UC_ARM64_REG_X28, UC_ARM64_REG_X29, UC_ARM64_REG_X30, UC_ARM64_REG_SP},
    .nop_bytes = 4,
    .start = start_arm64,
    .place_args = place_arm64_args,
    .emit_trampoline = emit_arm64_trampoline,
    .take_result = take_arm64_result,
};
