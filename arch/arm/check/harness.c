/* Stops come in A32 and Thumb; the rest of the harness is A32. */
#include "check/harness.h"

enum {
    A32_LOAD = 1 << 20,
    APSR_AT = JTS_STATE_AT(control[0]),
    FPSCR_AT = JTS_STATE_AT(control[1])
};

_Static_assert(JTS_STATE_AT(vectors) == 2048, "a32_transfer_vectors encodes this offset");

static const jts_control a32_controls[] = {
    {"apsr", JTS_CONTROL_FLAGS, APSR_AT, 0xf80f0000, 0},
    {"fpscr", JTS_CONTROL_FLOAT, FPSCR_AT, 0xfbc0009f, 0},
};

static void a32_put(jts_writer *out, uint32_t instruction)
{
    jts_put_int(out, instruction, 4);
}

/* movw and movt. */
static void a32_load_r0(jts_writer *out, bool thumb, jts_addr value)
{
    for (uint32_t top = 0; top < 2; top++) {
        const uint32_t half = (uint32_t)(value >> 16 * top & 0xffff);
        if (thumb) {
            jts_put_int(out, 0xf240 | top << 7 | (half >> 11 & 1) << 10 | half >> 12, 2);
            jts_put_int(out, (half >> 8 & 7) << 12 | (half & 0xff), 2);
        } else {
            a32_put(out, 0xe3000000 | top << 22 | half >> 12 << 16 | (half & 0xfff));
        }
    }
}

/* str or ldr, at [r0, #offset]. */
static void a32_access(jts_writer *out, unsigned reg, uint32_t offset, bool store)
{
    a32_put(out, 0xe5800000 | (store ? 0 : A32_LOAD) | reg << 12 | offset);
}

static void a32_transfer_vectors(jts_writer *out, const jts_cpu *cpu, bool store)
{
    a32_put(out, 0xe2801b02);                          /* add r1, r0, #2048 */
    a32_put(out, 0xeca10b20 | (store ? 0 : A32_LOAD)); /* vstmia, vldmia r1!, {d0-d15} */
    if (cpu->vector_count > 16)
        a32_put(out, 0xecc10b20 | (store ? 0 : A32_LOAD)); /* r1, {d16-d31} */
}

static void a32_put_swap(jts_writer *out, const jts_cpu *cpu, jts_addr from, jts_addr to)
{
    a32_load_r0(out, false, from);
    for (unsigned reg = 1; reg <= JTS_ARM_LR; reg++)
        a32_access(out, reg, 8 * reg, true);
    a32_put(out, 0xe10f1000); /* mrs r1, apsr */
    a32_access(out, 1, APSR_AT, true);
    a32_put(out, 0xeef11a10); /* vmrs r1, fpscr */
    a32_access(out, 1, FPSCR_AT, true);
    a32_transfer_vectors(out, cpu, true);

    a32_load_r0(out, false, to);
    a32_transfer_vectors(out, cpu, false);
    a32_access(out, 1, FPSCR_AT, false);
    a32_put(out, 0xeee11a10); /* vmsr fpscr, r1 */
    a32_access(out, 1, APSR_AT, false);
    a32_put(out, 0xe12cf001); /* msr apsr_nzcvqg, r1 */
    for (unsigned reg = 1; reg <= JTS_ARM_LR; reg++)
        a32_access(out, reg, 8 * reg, false);
    a32_put(out, 0xe12fff1e); /* bx lr */
}

static void a32_put_stop(jts_writer *out, jts_addr mode, jts_addr swap)
{
    /* push {r0, lr}, and blx r0 */
    jts_put_opcode(out, mode ? (jts_opcode){0xb501, 2} : (jts_opcode){0xe92d4001, 4});
    a32_load_r0(out, mode, swap);
    jts_put_opcode(out, mode ? (jts_opcode){0x4780, 2} : (jts_opcode){0xe12fff30, 4});
}

static void a32_put_stop_tail(jts_writer *out, jts_addr mode)
{
    a32_put(out, mode ? 0x4001e8bd : 0xe8bd4001); /* pop {r0, lr} */
}

static void a32_put_jump(jts_writer *out, jts_addr base, jts_addr target)
{
    (void)base;
    a32_put(out, 0xe51ff004); /* ldr pc, [pc, #-4] */
    jts_put_int(out, target, 4);
}

#define AAPCS_REGISTERS                                                                            \
    .hook_arguments = {0, 1, 2}, .arguments = {.general = 0xf, .vector = 0xff},                    \
    .results = {.general = 0xf, .vector = 0xff},                                                   \
    .preserved = {.general = 0x0ff0, .vector = 0xff00}, .signature_prefix = ""

static const jts_harness_convention a32_conventions[] = {
    {
        .id = JTS_CONVENTION_PLATFORM,
        .name = "a32",
        AAPCS_REGISTERS,
        .fp = JTS_ARM_FP,
        .push_record = {0xe92d4800, 4},
        .set_fp = {0xe1a0b00d, 4},
        .pop_record = {0xe8bd4800, 4},
        .ret = {0xe12fff1e, 4},
    },
    {
        .id = JTS_CONVENTION_THUMB,
        .name = "thumb",
        .mode = 1,
        AAPCS_REGISTERS,
        .fp = JTS_ARM_R7,
        .push_record = {0xb580, 2},
        .set_fp = {0x466f, 2},
        .pop_record = {0x4080e8bd, 4},
        .ret = {0x4770, 2},
    },
};

const jts_harness jts_arm_harness = {
    .conventions = a32_conventions,
    .convention_count = JTS_COUNT(a32_conventions),
    .controls = a32_controls,
    .control_count = JTS_COUNT(a32_controls),
    .sp_granule = 4,
    .base_vector_count = 16,
    .base_vector_bytes = 8,
    .vector_name = "d",
    .scratch = JTS_ARM_IP,
    .jump_to_scratch = {0xe12fff1c, 4},
    .put_swap = a32_put_swap,
    .put_stop = a32_put_stop,
    .put_stop_tail = a32_put_stop_tail,
    .put_jump = a32_put_jump,
};
