/* Instruction sets and their registers. Registers carry their DWARF numbers. */
#ifndef JITSCOPE_ISA_H
#define JITSCOPE_ISA_H

#include <jitscope/base.h>

typedef enum jts_isa { JTS_ISA_ARM = 1, JTS_ISA_ARM64, JTS_ISA_X86, JTS_ISA_X64 } jts_isa;

/* r0 to r15 are 0 to 15. */
enum { JTS_ARM_R7 = 7, JTS_ARM_FP = 11, JTS_ARM_IP, JTS_ARM_SP, JTS_ARM_LR, JTS_ARM_PC };

/* x0 to x30 are 0 to 30. */
enum { JTS_ARM64_IP0 = 16, JTS_ARM64_IP1, JTS_ARM64_FP = 29, JTS_ARM64_LR, JTS_ARM64_SP };

enum {
    JTS_X86_EAX,
    JTS_X86_ECX,
    JTS_X86_EDX,
    JTS_X86_EBX,
    JTS_X86_ESP,
    JTS_X86_EBP,
    JTS_X86_ESI,
    JTS_X86_EDI
};

enum {
    JTS_X64_RAX,
    JTS_X64_RDX,
    JTS_X64_RCX,
    JTS_X64_RBX,
    JTS_X64_RSI,
    JTS_X64_RDI,
    JTS_X64_RBP,
    JTS_X64_RSP,
    JTS_X64_R8,
    JTS_X64_R9,
    JTS_X64_R10,
    JTS_X64_R11,
    JTS_X64_R12,
    JTS_X64_R13,
    JTS_X64_R14,
    JTS_X64_R15
};

enum { JTS_REG_COUNT = 32 };

/* The general registers at one instruction. On ARM, pc carries no Thumb bit. */
typedef struct jts_regs {
    jts_addr pc;
    jts_addr general[JTS_REG_COUNT];
} jts_regs;

typedef struct jts_isa_info {
    jts_isa isa;
    const char *name; /* "arm", "arm64", "x86" or "x64" */
    unsigned word_bytes;
    unsigned elf_machine;
} jts_isa_info;

/* NULL for an unknown ISA. Signal-safe. */
JTS_API const jts_isa_info *jts_isa_describe(jts_isa isa);

/* The error lists the known names. */
JTS_API jts_status jts_isa_parse(const char *name, jts_isa *isa);

/* Reads the ucontext_t that a signal handler is given. Signal-safe. */
JTS_API void jts_regs_from_context(const void *context, jts_regs *regs);

#endif
