#include "arch/arch.h"

#include "arch/frames.h"
#include "arch/stubs.h"
#include "base/util.h"

#include <elf.h>

static const char *const x86_register_names[] = {"eax", "ecx", "edx", "ebx",
                                                 "esp", "ebp", "esi", "edi"};

const jts_arch jts_arch_x86 = {
    .info = {.isa = JTS_ISA_X86, .name = "x86", .word_bytes = 4, .elf_machine = EM_386},
    .stack_alignment = 16,
    .general_count = JTS_COUNT(x86_register_names),
    .register_names = x86_register_names,
    .sp = JTS_X86_ESP,
    .fp = JTS_X86_EBP,
    .link = JTS_REG_NONE,
    .callee_saved = 0x00e8, /* ebx, ebp, esi, edi */
    .mode_bits = 0,
    .frames = &jts_x86_frames,
    .stubs = &jts_x86_stubs,
};
