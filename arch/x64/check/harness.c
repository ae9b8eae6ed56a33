#include "arch/x86/check/shared.h"

#include <ffi.h>

#ifdef __x86_64__
enum { X64_FFI_WIN64 = FFI_GNUW64 };
#else
enum { X64_FFI_WIN64 = 0 }; /* only the simulator runs x64 code here */
#endif

static void x64_put_swap(jts_writer *out, const jts_cpu *cpu, jts_addr from, jts_addr to)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
    jts_x86_harness_swap(out, &jts_arch_x64, numbers, cpu, from, to);
}

static void x64_put_stop(jts_writer *out, jts_addr mode, jts_addr swap)
{
    (void)mode;
    jts_x86_harness_stop(out, &jts_arch_x64, swap);
}

#define X64_FRAME_RECORD                                                                           \
    .fp = JTS_X64_RBP, .push_record = {0x55, 1}, .set_fp = {0xe58948, 3}, .pop_record = {0x5d, 1}, \
    .ret = {0xc3, 1}

static const jts_harness_convention x64_conventions[] = {
    {
        .id = JTS_CONVENTION_PLATFORM,
        .name = "sysv",
        .hook_arguments = {JTS_X64_RDI, JTS_X64_RSI, JTS_X64_RDX},
        /* rax counts a variadic call's vectors, and r10 is the static chain. */
        .arguments = {.general = 0x0737, .vector = 0xff, .vector_bytes = 16},
        .results = {.general = 0x0003, .vector = 0x03, .vector_bytes = 16},
        .preserved = {.general = 0xf048},
        .float_results = 2,
        .red_zone_bytes = 128,
        .signature_prefix = "",
        X64_FRAME_RECORD,
    },
    {
        .id = JTS_CONVENTION_WIN64,
        .name = "win64",
        .hook_arguments = {JTS_X64_RCX, JTS_X64_RDX, JTS_X64_R8},
        .arguments = {.general = 0x0306, .vector = 0x0f, .vector_bytes = 16},
        .results = {.general = 0x0001, .vector = 0x01, .vector_bytes = 16},
        .preserved = {.general = 0xf078, .vector = 0xffc0, .vector_bytes = 16},
        .shadow_bytes = 32,
        .signature_prefix = "W:",
        .ffi_abi = X64_FFI_WIN64,
        X64_FRAME_RECORD,
    },
};

const jts_harness jts_x64_harness = {
    .conventions = x64_conventions,
    .convention_count = JTS_COUNT(x64_conventions),
    .controls = jts_x86_controls,
    .control_count = JTS_X86_CONTROL_COUNT,
    .float_stack = &jts_x87_stack,
    .sp_granule = 8,
    .base_vector_count = 16,
    .base_vector_bytes = 16,
    .vector_name = "xmm",
    .wide_vectors = "AVX",
    .mask_name = "k",
    .masks = jts_x86_harness_masks,
    .trap_flag = JTS_X86_TRAP_FLAG,
    .scratch = JTS_X64_R11,
    .jump_to_scratch = {0xe3ff41, 3},
    .inline_side_stack = true,
    .landing_pad = {0xfa1e0ff3, 4}, /* endbr */
    .needs_landing_pad = jts_x86_harness_needs_landing_pad,
    .rest = jts_x86_harness_rest,
    .put_rest_query = jts_x86_harness_rest_query,
    .slow_save = jts_x86_harness_slow_save,
    .enter_handler = jts_x86_harness_enter_handler,
    .put_swap = x64_put_swap,
    .put_stop = x64_put_stop,
    .put_stop_tail = jts_x86_harness_stop_tail,
    .put_jump = jts_x86_harness_jump,
};
