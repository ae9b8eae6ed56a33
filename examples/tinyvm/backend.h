/* A back end is a table of facts and six encoders; the compiler does the rest. Generated code
 * follows the platform's C convention, and registers have jitscope's (DWARF) numbers. */
#ifndef TINYVM_BACKEND_H
#define TINYVM_BACKEND_H

#include "vm.h"

/* The compiler sizes the buffer for the worst case. */
typedef struct assembler {
    const struct backend *backend;
    uint8_t *bytes;
    uint32_t size;
} assembler;

static inline void put32(assembler *out, uint32_t word)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        out->bytes[out->size++] = (uint8_t)(word >> shift);
}

enum { NO_REGISTER = 0xff, MAX_VARIABLE_REGISTERS = 6 };

typedef enum direction { STORE, LOAD } direction;

/* Instructions that never vary, up to a zero. */
typedef uint32_t sequence[4];

typedef struct backend {
    unsigned word_bytes, sp;
    unsigned link;        /* NO_REGISTER where a call pushes its return address */
    unsigned result;      /* also the accumulator */
    unsigned scratch;     /* carries no argument */
    bool stack_arguments; /* which then pass through `arguments` on the way */
    unsigned arguments[MAX_ARGUMENTS];
    /* Callee-saved. The frame pointer comes first, so optimised code really does without one. */
    unsigned variables[MAX_VARIABLE_REGISTERS];
    unsigned variable_count;
    /* The two halves of JTS_PROLOGUE_FRAME_POINTER. `leave` also drops the frame and returns. */
    sequence enter, leave, ret;
    sequence call; /* to the address in scratch */
    /* In the order of the opcodes: result = result op scratch, in 32 bits. */
    uint32_t arithmetic[OP_LESS];
    sequence compare[OP_MOVE - OP_LESS];
    struct {
        void (*put)(assembler *out, uint32_t encoding); /* one instruction of a sequence */
        void (*add_sp)(assembler *out, int32_t bytes);  /* in one instruction */
        void (*move)(assembler *out, unsigned to, unsigned from);
        void (*constant)(assembler *out, unsigned to, uint64_t value);
        void (*transfer)(assembler *out, direction way, unsigned reg, unsigned base,
                         uint32_t offset);
        /* To an offset in the buffer, always or if `tested` is zero; as long for any target. */
        void (*jump)(assembler *out, unsigned tested, uint32_t target);
    } encode;
} backend;

extern const backend backend_arm, backend_arm64, backend_x86, backend_x64;

#endif
