#include "arch/arch.h"

#include "arch/frames.h"
#include "arch/stubs.h"
#include "base/util.h"

#include <elf.h>

static const char *const arm64_register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};

const jts_arch jts_arch_arm64 = {
    .info = {.isa = JTS_ISA_ARM64, .name = "arm64", .word_bytes = 8, .elf_machine = EM_AARCH64},
    .stack_alignment = 16,
    .general_count = JTS_COUNT(arm64_register_names),
    .register_names = arm64_register_names,
    .sp = JTS_ARM64_SP,
    .fp = JTS_ARM64_FP,
    .link = JTS_ARM64_LR,
    .callee_saved = 0x3ff80000, /* x19 to x29 */
    .mode_bits = 0,
    .frames = &jts_arm64_frames,
    .stubs = &jts_arm64_stubs,
};
