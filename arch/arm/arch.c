#include "arch/arch.h"

#include "arch/frames.h"
#include "arch/stubs.h"
#include "base/util.h"

#include <elf.h>

static const char *const arm_register_names[] = {"r0", "r1", "r2",  "r3", "r4", "r5", "r6", "r7",
                                                 "r8", "r9", "r10", "fp", "ip", "sp", "lr"};

const jts_arch jts_arch_arm = {
    .info = {.isa = JTS_ISA_ARM, .name = "arm", .word_bytes = 4, .elf_machine = EM_ARM},
    .stack_alignment = 8,
    .general_count = JTS_COUNT(arm_register_names),
    .register_names = arm_register_names,
    .sp = JTS_ARM_SP,
    .fp = JTS_ARM_FP,
    .link = JTS_ARM_LR,
    .callee_saved = 0x0ff0, /* r4 to r11 */
    .mode_bits = 1,
    .frames = &jts_arm_frames,
    .stubs = &jts_arm_stubs,
};
