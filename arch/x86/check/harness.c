#include "arch/x86/check/shared.h"

static void x86_put_swap(jts_writer *out, const jts_cpu *cpu, jts_addr from, jts_addr to)
{
    static const uint8_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    jts_x86_harness_swap(out, &jts_arch_x86, numbers, cpu, from, to);
}

static void x86_put_stop(jts_writer *out, jts_addr mode, jts_addr swap)
{
    (void)mode;
    jts_x86_harness_stop(out, &jts_arch_x86, swap);
}

static const jts_harness_convention x86_conventions[] = {{
    .id = JTS_CONVENTION_PLATFORM,
    .name = "cdecl",
    .hook_arguments = {JTS_REG_NONE, JTS_REG_NONE, JTS_REG_NONE},
    /* As regparm, fastcall and the vector types use them. */
    .arguments = {.general = 0x07, .vector = 0x07, .vector_bytes = 16},
    .results = {.general = 0x05, .vector = 0x01, .vector_bytes = 16},
    .preserved = {.general = 0x00e8},
    .float_results = 1,
    .signature_prefix = "",
    .fp = JTS_X86_EBP,
    .push_record = {0x55, 1},
    .set_fp = {0xe589, 2},
    .pop_record = {0x5d, 1},
    .ret = {0xc3, 1},
}};

const jts_harness jts_x86_harness = {
    .conventions = x86_conventions,
    .convention_count = JTS_COUNT(x86_conventions),
    .controls = jts_x86_controls,
    .control_count = JTS_X86_CONTROL_COUNT,
    .float_stack = &jts_x87_stack,
    .sp_granule = 4,
    .base_vector_count = 8,
    .base_vector_bytes = 16,
    .vector_name = "xmm",
    .wide_vectors = "AVX",
    .mask_name = "k",
    .masks = jts_x86_harness_masks,
    .trap_flag = JTS_X86_TRAP_FLAG,
    .scratch = JTS_X86_ECX,
    .jump_to_scratch = {0xe1ff, 2},
    .landing_pad = {0xfb1e0ff3, 4}, /* endbr */
    .needs_landing_pad = jts_x86_harness_needs_landing_pad,
    .rest = jts_x86_harness_rest,
    .put_rest_query = jts_x86_harness_rest_query,
    .slow_save = jts_x86_harness_slow_save,
    .enter_handler = jts_x86_harness_enter_handler,
    .put_swap = x86_put_swap,
    .put_stop = x86_put_stop,
    .put_stop_tail = jts_x86_harness_stop_tail,
    .put_jump = jts_x86_harness_jump,
};
