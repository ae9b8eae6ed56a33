/* A back end is a table of facts and a dozen encoders; the compiler does the rest. Generated code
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

static inline void put8(assembler *out, unsigned byte)
{
    out->bytes[out->size++] = (uint8_t)byte;
}

static inline void put32(assembler *out, uint32_t word)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        put8(out, word >> shift);
}

enum { NO_REGISTER = 0xff, MAX_VARIABLE_REGISTERS = 6 };

typedef struct encoders {
    /* The two halves of JTS_PROLOGUE_FRAME_POINTER. `leave` also drops the frame and returns. */
    void (*enter)(assembler *out);
    void (*leave)(assembler *out);
    void (*ret)(assembler *out);
    void (*add_sp)(assembler *out, int32_t bytes); /* one instruction */
    void (*move)(assembler *out, unsigned to, unsigned from);
    void (*constant)(assembler *out, unsigned to, uint64_t value);
    void (*load)(assembler *out, unsigned to, unsigned base, uint32_t offset);
    void (*store)(assembler *out, unsigned from, unsigned base, uint32_t offset);
    void (*binary)(assembler *out, opcode op); /* result = result op scratch, in 32 bits */
    void (*call)(assembler *out);              /* to the address in scratch */
    /* To an offset in the buffer, always or if `tested` is zero. The size is the same for any. */
    void (*jump)(assembler *out, unsigned tested, uint32_t target);
} encoders;

typedef struct backend {
    unsigned word_bytes;
    unsigned sp;
    unsigned link;    /* NO_REGISTER where a call pushes its return address */
    unsigned result;  /* also the accumulator */
    unsigned scratch; /* carries no argument */
    bool stack_arguments;
    unsigned arguments[MAX_ARGUMENTS];
    /* Callee-saved. The frame pointer comes first, so optimised code really does without one. */
    unsigned variables[MAX_VARIABLE_REGISTERS];
    unsigned variable_count;
    encoders encode;
} backend;

extern const backend backend_arm, backend_arm64, backend_x86, backend_x64;

#endif
