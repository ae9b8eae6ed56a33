#include "arch/arch.h"

#include "arch/frames.h"
#include "arch/stubs.h"
#include "base/util.h"

#include <elf.h>

static const char *const x64_register_names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                 "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                 "r12", "r13", "r14", "r15"};

const jts_arch jts_arch_x64 = {
    .info = {.isa = JTS_ISA_X64, .name = "x64", .word_bytes = 8, .elf_machine = EM_X86_64},
    .stack_alignment = 16,
    .general_count = JTS_COUNT(x64_register_names),
    .register_names = x64_register_names,
    .sp = JTS_X64_RSP,
    .fp = JTS_X64_RBP,
    .link = JTS_REG_NONE,
    .callee_saved = 0xf048, /* rbx, rbp, r12 to r15 */
    .mode_bits = 0,
    .frames = &jts_x64_frames,
    .stubs = &jts_x64_stubs,
};
