/* What the kit needs from an ISA: its calling conventions, and a few pieces of guest code.
 *
 * The kit drives a probe as a debugger would. Guest code reaches a *stop*, which stores every
 * register and returns to the host; the host edits them, and resumes at the tail of any stop. So
 * the caller, the hooks and the probe's body are all stops, and each check is plain C.
 *
 * The harness encodes its own instructions, and lists the conventions again, so that a mistake in
 * the stubs' encoders or tables cannot hide itself.
 */
#ifndef JTS_CHECK_HARNESS_H
#define JTS_CHECK_HARNESS_H

#include "arch/arch.h"
#include "base/writer.h"

#include <jitscope/hook.h>

enum { JTS_VECTOR_COUNT = 32, JTS_VECTOR_MAX_BYTES = 256, JTS_X87_VALUE_BYTES = 10 };

/* Vectors and masks are packed at the CPU's width. */
typedef struct jts_cpu_state {
    uint64_t general[JTS_REG_COUNT];
    uint64_t control[4];
    uint8_t floats[224]; /* a floating-point register stack, in the ISA's own layout */
    uint8_t masks[1536];
    uint8_t vectors[JTS_VECTOR_COUNT * JTS_VECTOR_MAX_BYTES];
} jts_cpu_state;

#define JTS_STATE_AT(member) ((uint32_t)offsetof(jts_cpu_state, member))

typedef enum jts_control_kind {
    JTS_CONTROL_FLAGS,
    JTS_CONTROL_MODE, /* a flag that C code needs clear */
    JTS_CONTROL_FLOAT,
    JTS_CONTROL_MASK /* exists only where the mask registers do */
} jts_control_kind;

/* Some bits of a 32-bit word of the state. */
typedef struct jts_control {
    const char *name;
    jts_control_kind kind;
    uint32_t offset;
    uint32_t varied;
    uint32_t always_set;
} jts_control;

/* A register stack such as the x87's. */
typedef struct jts_float_stack {
    unsigned capacity;
    uint32_t values; /* the offset of the top value in the state; the others follow */
    unsigned (*depth)(const jts_cpu_state *state);
    void (*set_depth)(jts_cpu_state *state, unsigned depth);
} jts_float_stack;

/* An instruction of up to 8 bytes, little-endian. */
typedef struct jts_opcode {
    uint64_t bytes;
    unsigned size;
} jts_opcode;

typedef struct jts_harness_convention {
    jts_convention id;
    const char *name;
    jts_addr mode;              /* the bits that its code addresses carry */
    unsigned hook_arguments[3]; /* JTS_REG_NONE: on the stack */
    jts_live_set arguments, results, preserved;
    unsigned float_results;
    unsigned shadow_bytes, red_zone_bytes;
    const char *signature_prefix; /* for the simulator */
    int ffi_abi;                  /* 0: libffi's default */
    /* For framed probes: push the frame record, point `fp` at it, pop it, return. */
    unsigned fp;
    jts_opcode push_record, set_fp, pop_record, ret;
} jts_harness_convention;

typedef struct jts_harness {
    const jts_harness_convention *conventions; /* the platform's comes first */
    size_t convention_count;
    const jts_control *controls;
    size_t control_count;
    const jts_float_stack *float_stack; /* or NULL */
    unsigned sp_granule;                /* the least alignment at which the CPU can use sp */
    unsigned base_vector_count, base_vector_bytes; /* that every CPU of the ISA has */
    const char *vector_name;
    const char *wide_vectors; /* the extension that widens them, or NULL */
    const char *mask_name;
    /* The number of mask registers, and their size. NULL if the ISA has none. */
    unsigned (*masks)(const jts_cpu *cpu, unsigned *bytes);
    uint32_t trap_flag;            /* in control[0]: raises SIGTRAP after each instruction */
    jts_opcode sign, authenticate; /* the link register against sp; empty without signing */
    unsigned scratch;              /* a volatile register that carries no argument */
    jts_opcode jump_to_scratch;
    bool inline_side_stack; /* jitscope's stubs need no C for the usual entry and exit */

    /* Where an indirect branch must land, and whether an instruction is such a branch. */
    jts_opcode landing_pad;
    bool (*needs_landing_pad)(const uint8_t *instruction);

    /* Puts a choice of units back as they are at reset, since a stub may ask the CPU which are in
     * use. Turn 1 chooses all. May be NULL, and then so may the next two. */
    void (*rest)(const jts_cpu *cpu, jts_cpu_state *state, unsigned turn);
    /* Code that leaves register 0 zero if the CPU has just said that all are at rest. */
    void (*put_rest_query)(jts_writer *out, const jts_cpu *cpu);
    /* The instruction's name, if it is slow and only units in use need it; or else NULL. */
    const char *(*slow_save)(const jts_cpu *cpu, const uint8_t *instruction);
    /* The first thing that a signal handler does, where the ISA is the host's. May be NULL. */
    void (*enter_handler)(void);

    /* A routine that stores the state at `from`, loads the one at `to`, and returns. It may
     * destroy register 0. */
    void (*put_swap)(jts_writer *out, const jts_cpu *cpu, jts_addr from, jts_addr to);
    /* Pushes register 0, with the link register above it if there is one, and calls `swap`. */
    void (*put_stop)(jts_writer *out, jts_addr mode, jts_addr swap);
    /* Pops them. */
    void (*put_stop_tail)(jts_writer *out, jts_addr mode);
    /* Changes no register. `base` is where the writer's first byte will run. */
    void (*put_jump)(jts_writer *out, jts_addr base, jts_addr target);
} jts_harness;

extern const jts_harness jts_arm_harness, jts_arm64_harness, jts_x86_harness, jts_x64_harness;

/* NULL for an unknown ISA. */
const jts_harness *jts_harness_get(jts_isa isa);

/* NULL if the ISA has no such convention. */
const jts_harness_convention *jts_harness_convention_get(const jts_harness *harness,
                                                         jts_convention id);

static inline void jts_put_opcode(jts_writer *out, jts_opcode opcode)
{
    jts_put_int(out, opcode.bytes, opcode.size);
}

#endif
