/* ARM with the hard-float AAPCS. Trampolines are A32, so Thumb code reaches them with blx. */
#include "sim/guest.h"

enum { ARM_CORE_ARGS = 4, ARM_SINGLE_ARGS = 16, ARM_FPEXC_ENABLE = 1 << 30 };

static uc_err start_arm(uc_engine *engine, jts_addr thread_pointer)
{
    const uc_err error = jts_sim_write_reg(engine, UC_ARM_REG_FPEXC, ARM_FPEXC_ENABLE);
    return error ? error : jts_sim_write_reg(engine, UC_ARM_REG_C13_C0_3, thread_pointer);
}

/* A float may fill the gap that a double left, until the first one goes on the stack. */
static int take_vfp_register(unsigned *free_singles, bool wide)
{
    const unsigned mask = wide ? 3 : 1;
    for (int single = 0; single < ARM_SINGLE_ARGS; single += wide ? 2 : 1) {
        if ((*free_singles >> single & mask) == mask) {
            *free_singles &= ~(mask << single);
            return wide ? UC_ARM_REG_D0 + single / 2 : UC_ARM_REG_S0 + single;
        }
    }
    *free_singles = 0;
    return 0;
}

static void place_arm_args(jts_plan *plan)
{
    unsigned free_singles = (1U << ARM_SINGLE_ARGS) - 1;
    int core = 0;
    for (unsigned i = 0; i < plan->signature.count; i++) {
        jts_place *place = &plan->args[i];
        const bool wide = jts_type_is_wide(plan->signature.args[i]);
        if (jts_type_is_float(plan->signature.args[i])) {
            place->reg = take_vfp_register(&free_singles, wide);
        } else {
            core += wide && core % 2;
            if (core < ARM_CORE_ARGS) {
                place->reg = UC_ARM_REG_R0 + core++;
                place->high_reg = wide ? UC_ARM_REG_R0 + core++ : 0;
                place->bytes = 4;
            }
        }
        if (!place->reg)
            jts_plan_on_stack(plan, i, wide ? 8 : 4);
    }
}

static void put_a32(jts_writer *out, uint32_t instruction)
{
    jts_put_int(out, instruction, 4);
}

static void a32_constant(jts_writer *out, unsigned reg, uint32_t value)
{
    put_a32(out, 0xe3000000 | (value & 0xf000) << 4 | reg << 12 | (value & 0xfff));     /* movw */
    put_a32(out, 0xe3400000 | (value >> 28) << 16 | reg << 12 | (value >> 16 & 0xfff)); /* movt */
}

static void emit_arm_trampoline(jts_writer *out, const jts_signature *signature, jts_addr result)
{
    put_a32(out, 0xe1a00000); /* nop */
    a32_constant(out, 0, JTS_SIM_JUNK);
    for (unsigned reg = 1; reg < ARM_CORE_ARGS; reg++)
        put_a32(out, 0xe1a00000 | reg << 12); /* mov reg, r0 */
    for (unsigned reg = 0; reg < 32; reg++)
        if (reg < 8 || reg >= 16)
            put_a32(out, 0xec400b10 | (reg >> 4) << 5 | (reg & 15)); /* vmov dN, r0, r0 */
    a32_constant(out, JTS_ARM_IP, (uint32_t)result);
    put_a32(out, 0xe150000c); /* cmp r0, ip */
    if (jts_type_is_float(signature->result))
        put_a32(out, signature->result == 'd' ? 0xed9c0b00 : 0xed9c0a00); /* vldr d0 or s0, [ip] */
    else if (signature->result != 'v')
        put_a32(out, signature->result == 'l' ? 0xe1cc00d0 : 0xe59c0000); /* ldrd or ldr r0, [ip] */
    put_a32(out, 0xe12fff1e);                                             /* bx lr */
}

static uint64_t take_arm_result(uc_engine *engine, char type)
{
    if (jts_type_is_float(type))
        return jts_sim_read_reg(engine, UC_ARM_REG_D0);
    return jts_sim_read_reg(engine, UC_ARM_REG_R0) | jts_sim_read_reg(engine, UC_ARM_REG_R1) << 32;
}

const jts_guest jts_guest_arm = {
    .uc_arch = UC_ARCH_ARM,
    .uc_mode = UC_MODE_ARM,
    .cpu = {.vector_bytes = 8, .vector_count = 32},
    .pc = UC_ARM_REG_PC,
    .general = {UC_ARM_REG_R0, UC_ARM_REG_R1, UC_ARM_REG_R2, UC_ARM_REG_R3, UC_ARM_REG_R4,
                UC_ARM_REG_R5, UC_ARM_REG_R6, UC_ARM_REG_R7, UC_ARM_REG_R8, UC_ARM_REG_R9,
                UC_ARM_REG_R10, UC_ARM_REG_R11, UC_ARM_REG_R12, UC_ARM_REG_SP, UC_ARM_REG_LR},
    .nop_bytes = 4,
    .start = start_arm,
    .place_args = place_arm_args,
    .emit_trampoline = emit_arm_trampoline,
    .take_result = take_arm_result,
};
