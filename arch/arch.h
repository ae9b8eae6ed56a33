/* An ISA is a table. Everything it points to writes bytes or states facts, so it builds on any
 * host. */
#ifndef JTS_ARCH_ARCH_H
#define JTS_ARCH_ARCH_H

#include <jitscope/isa.h>

enum { JTS_REG_NONE = 0xff };

typedef struct jts_arch {
    jts_isa_info info;
    unsigned stack_alignment; /* at a call instruction */
    unsigned general_count;
    const char *const *register_names;
    unsigned sp;
    unsigned fp;
    unsigned link;         /* JTS_REG_NONE where a call pushes its return address */
    uint32_t callee_saved; /* a bit per general register, without sp */
    jts_addr mode_bits;    /* of a code address: the Thumb bit */
    const struct jts_arch_frames *frames;
    const struct jts_arch_stubs *stubs;
} jts_arch;

extern const jts_arch jts_arch_arm, jts_arch_arm64, jts_arch_x86, jts_arch_x64;

/* NULL for an unknown ISA. They are numbered from 1 with no gaps. Signal-safe. */
const jts_arch *jts_arch_get(jts_isa isa);

/* What one CPU has beyond its ISA's baseline. */
typedef struct jts_cpu {
    unsigned vector_bytes; /* full width: 16, 32 or 64 on x86; 8 on ARM; 16 or SVE's on AArch64 */
    unsigned vector_count;
    bool compact_save; /* xsavec, and xgetbv tells which state is in use */
    bool sve;
    bool signs_returns;
    bool shadow_stack;
} jts_cpu;

#endif
