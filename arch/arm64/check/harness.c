#include "check/harness.h"

enum { A64_LOAD = 1 << 22, A64_PREDICATES = 16, A64_FFR_AT = JTS_STATE_AT(control[3]) };

static const jts_control a64_controls[] = {
    {"nzcv", JTS_CONTROL_FLAGS, JTS_STATE_AT(control[0]), 0xf0000000, 0},
    {"fpcr", JTS_CONTROL_FLOAT, JTS_STATE_AT(control[1]), 0x03c00000, 0},
    {"fpsr", JTS_CONTROL_FLOAT, JTS_STATE_AT(control[2]), 0x0800009f, 0},
    {"the count of bits in ffr", JTS_CONTROL_MASK, A64_FFR_AT, 0xf, 0},
};

/* The first three, as mrs and msr name them. */
static const uint32_t a64_system_registers[] = {0x4200, 0x4400, 0x4420};

static void a64_put(jts_writer *out, uint32_t instruction)
{
    jts_put_int(out, instruction, 4);
}

static void a64_load_x0(jts_writer *out, jts_addr value)
{
    for (uint32_t half = 0; half < 4; half++) /* movz, then movk */
        a64_put(out, (half ? 0xf2800000 : 0xd2800000) | half << 21 |
                         (uint32_t)(value >> 16 * half & 0xffff) << 5);
}

/* str or ldr, at [x0, #offset]. */
static void a64_access(jts_writer *out, unsigned reg, uint32_t offset, bool store)
{
    a64_put(out, 0xf9000000 | (store ? 0 : A64_LOAD) | offset / 8 << 10 | reg);
}

/* str or ldr of a z or p register, at [x1, #reg, mul vl]. */
static void a64_access_scalable(jts_writer *out, uint32_t kind, unsigned reg, bool store)
{
    a64_put(out, (store ? 0xe5800020 : 0x85800020) | kind | reg / 8 << 16 | reg % 8 << 10 | reg);
}

static unsigned a64_masks(const jts_cpu *cpu, unsigned *bytes)
{
    *bytes = cpu->vector_bytes / 8;
    return cpu->sve ? A64_PREDICATES : 0;
}

static void a64_transfer_vectors(jts_writer *out, const jts_cpu *cpu, bool store)
{
    a64_put(out, 0x91000001 | JTS_STATE_AT(vectors) << 10); /* add x1, x0, #vectors */
    for (unsigned reg = 0; reg < cpu->vector_count; reg++) {
        if (cpu->sve)
            a64_access_scalable(out, 0x4000, reg, store);
        else
            a64_put(out, 0x3d800020 | (store ? 0 : A64_LOAD) | reg << 10 | reg); /* str, ldr q */
    }
    a64_put(out, 0x91000001 | JTS_STATE_AT(masks) << 10);
    for (unsigned reg = 0; cpu->sve && reg < A64_PREDICATES; reg++)
        a64_access_scalable(out, 0, reg, store);
}

static void a64_put_swap(jts_writer *out, const jts_cpu *cpu, jts_addr from, jts_addr to)
{
    a64_load_x0(out, from);
    for (unsigned reg = 1; reg <= JTS_ARM64_LR; reg++)
        a64_access(out, reg, 8 * reg, true);
    a64_put(out, 0x910003e1); /* mov x1, sp */
    a64_access(out, 1, 8 * JTS_ARM64_SP, true);
    for (size_t i = 0; i < JTS_COUNT(a64_system_registers); i++) {
        a64_put(out, 0xd53b0001 | a64_system_registers[i]); /* mrs x1 */
        a64_access(out, 1, a64_controls[i].offset, true);
    }
    a64_transfer_vectors(out, cpu, true);
    if (cpu->sve) {
        a64_put(out, 0x2519f000); /* rdffr p0.b */
        a64_put(out, 0x25208001); /* cntp x1, p0, p0.b */
        a64_access(out, 1, A64_FFR_AT, true);
    }

    a64_load_x0(out, to);
    if (cpu->sve) {
        a64_access(out, 1, A64_FFR_AT, false);
        a64_put(out, 0x25211fe0); /* whilelo p0.b, xzr, x1 */
        a64_put(out, 0x25289000); /* wrffr p0.b */
    }
    a64_transfer_vectors(out, cpu, false);
    for (size_t i = 0; i < JTS_COUNT(a64_system_registers); i++) {
        a64_access(out, 1, a64_controls[i].offset, false);
        a64_put(out, 0xd51b0001 | a64_system_registers[i]); /* msr x1 */
    }
    a64_access(out, 1, 8 * JTS_ARM64_SP, false);
    a64_put(out, 0x9100003f); /* mov sp, x1 */
    for (unsigned reg = 1; reg <= JTS_ARM64_LR; reg++)
        a64_access(out, reg, 8 * reg, false);
    a64_put(out, 0xd65f03c0); /* ret */
}

static void a64_put_stop(jts_writer *out, jts_addr mode, jts_addr swap)
{
    (void)mode;
    a64_put(out, 0xa9bf7be0); /* stp x0, x30, [sp, #-16]! */
    a64_load_x0(out, swap);
    a64_put(out, 0xd63f0000); /* blr x0 */
}

static void a64_put_stop_tail(jts_writer *out, jts_addr mode)
{
    (void)mode;
    a64_put(out, 0xa8c17be0); /* ldp x0, x30, [sp], #16 */
}

static void a64_put_jump(jts_writer *out, jts_addr base, jts_addr target)
{
    a64_put(out, 0x14000000 | (uint32_t)((target - base - out->size) / 4 & 0x3ffffff));
}

static const jts_harness_convention a64_conventions[] = {{
    .id = JTS_CONVENTION_PLATFORM,
    .name = "aapcs64",
    .hook_arguments = {0, 1, 2},
    /* x8 points at a large result. */
    .arguments = {.general = 0x01ff, .vector = 0xff, .vector_bytes = 16},
    .results = {.general = 0x0003, .vector = 0x0f, .vector_bytes = 16},
    .preserved = {.general = 0x3ff80000, .vector = 0xff00, .vector_bytes = 8},
    .signature_prefix = "",
    .fp = JTS_ARM64_FP,
    .push_record = {0xa9bf7bfd, 4},
    .set_fp = {0x910003fd, 4},
    .pop_record = {0xa8c17bfd, 4},
    .ret = {0xd65f03c0, 4},
}};

static bool a64_needs_landing_pad(const uint8_t *instruction)
{
    uint32_t word;
    memcpy(&word, instruction, sizeof word);
    return (word & 0xffdffc1f) == 0xd61f0000; /* br or blr */
}

const jts_harness jts_arm64_harness = {
    .conventions = a64_conventions,
    .convention_count = JTS_COUNT(a64_conventions),
    .controls = a64_controls,
    .control_count = JTS_COUNT(a64_controls),
    .sp_granule = 16,
    .base_vector_count = 32,
    .base_vector_bytes = 16,
    .vector_name = "v",
    .wide_vectors = "SVE",
    .mask_name = "p",
    .masks = a64_masks,
    .sign = {0xd503233f, 4},         /* paciasp */
    .authenticate = {0xd50323bf, 4}, /* autiasp */
    .scratch = JTS_ARM64_IP0,
    .jump_to_scratch = {0xd61f0200, 4},
    .landing_pad = {0xd503245f, 4}, /* bti c */
    .needs_landing_pad = a64_needs_landing_pad,
    .put_swap = a64_put_swap,
    .put_stop = a64_put_stop,
    .put_stop_tail = a64_put_stop_tail,
    .put_jump = a64_put_jump,
};
