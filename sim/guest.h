/* What the simulator knows of one ISA. Register numbers here are Unicorn's. */
#ifndef JTS_SIM_GUEST_H
#define JTS_SIM_GUEST_H

#include "arch/arch.h"
#include "base/writer.h"
#include "machine/signature.h"

#include <unicorn/unicorn.h>

/* Where one argument travels: in a register, in a pair of them, or else on the stack. */
typedef struct jts_place {
    int reg;
    int high_reg;
    unsigned stack_offset; /* from the stack pointer before the call */
    unsigned bytes;        /* that it takes there, or in `reg` */
} jts_place;

typedef struct jts_plan {
    jts_signature signature;
    unsigned word_bytes;
    unsigned stack_bytes;
    jts_place args[JTS_SIGNATURE_MAX_ARGS];
} jts_plan;

/* What a trampoline leaves in the registers that its caller may not rely on. */
#define JTS_SIM_JUNK 0x5ca1ab1eU

enum { JTS_TRAMPOLINE_BYTES = 256 };

typedef struct jts_guest {
    uc_arch uc_arch;
    uc_mode uc_mode;
    jts_cpu cpu;
    int pc;
    int general[JTS_REG_COUNT]; /* by DWARF number */
    unsigned nop_bytes;
    int ignored_trap; /* an instruction that Unicorn would silently step over */
    uc_err (*start)(uc_engine *engine, jts_addr thread_pointer);
    void (*place_args)(jts_plan *plan);
    /* A no-op, at which the host function runs; then code that overwrites all that a callee may,
     * loads the result from the 8 bytes at `result`, and returns. Guest code does that many times
     * faster than the host could write the registers. */
    void (*emit_trampoline)(jts_writer *out, const jts_signature *signature, jts_addr result);
    /* The bits of what a guest function has just returned. */
    uint64_t (*take_result)(uc_engine *engine, char type);
} jts_guest;

extern const jts_guest jts_guest_arm, jts_guest_arm64, jts_guest_x86, jts_guest_x64;

static inline bool jts_type_is_float(char type)
{
    return type == 'f' || type == 'd';
}

static inline bool jts_type_is_wide(char type)
{
    return type == 'l' || type == 'd';
}

/* The low 64 bits of any register. */
uint64_t jts_sim_read_reg(uc_engine *engine, int reg);
uc_err jts_sim_write_reg(uc_engine *engine, int reg, uint64_t value);

void jts_plan_on_stack(jts_plan *plan, unsigned index, unsigned alignment);

/* Integers and floats each take the next register of their own zero-ended list, then the stack. */
void jts_plan_in_order(jts_plan *plan, const int *integers, const int *floats);

/* Extends the bits of a value to 64, as its type says. */
static inline uint64_t jts_value_widen(uint64_t bits, char type, unsigned word_bytes)
{
    switch (type) {
    case 'b':
        return (uint64_t)(int8_t)bits;
    case 'B':
        return (uint8_t)bits;
    case 'h':
        return (uint64_t)(int16_t)bits;
    case 'H':
        return (uint16_t)bits;
    case 'i':
        return (uint64_t)(int32_t)bits;
    case 'I':
    case 'f':
        return (uint32_t)bits;
    case 'p':
        return word_bytes == 4 ? (uint32_t)bits : bits;
    case 'w':
        return word_bytes == 4 ? (uint64_t)(int32_t)bits : bits;
    default:
        return bits;
    }
}

#endif
