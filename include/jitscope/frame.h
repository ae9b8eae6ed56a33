/* Frame descriptions: where a function keeps its caller's frame, by code offset. One description
 * drives the stack walker and the unwind data for C++ exceptions, GDB and perf.
 *
 * The CFA (canonical frame address) is the stack pointer that the caller had before its call. A
 * description starts in the state that a call leaves, and each step changes one thing from its
 * offset on. So a description with no steps fits a leaf that never touches the stack.
 */
#ifndef JITSCOPE_FRAME_H
#define JITSCOPE_FRAME_H

#include <jitscope/isa.h>

/* Names the return address in a step, on every ISA. */
enum { JTS_REG_RETURN = JTS_REG_COUNT };

typedef enum jts_frame_rule {
    JTS_FRAME_CFA,      /* the CFA is `reg` + `value` */
    JTS_FRAME_SAVED,    /* the caller's `reg` is stored at CFA + `value` */
    JTS_FRAME_MOVED,    /* the caller's `reg` is held in register `value` */
    JTS_FRAME_RESTORED, /* `reg` is back where the call left it */
    JTS_FRAME_SIGNED,   /* the return address carries a signature (`value` 1) or none (0) */
    JTS_FRAME_REMEMBER, /* keeps the present state, before an epilogue in mid-function */
    JTS_FRAME_RECALL    /* returns to the state last kept */
} jts_frame_rule;

typedef struct jts_frame_step {
    /* The first instruction that runs with this step done. It counts from the end of the entry
     * site, if the code has one; a negative offset counts back from the end of the code. */
    int32_t offset;
    jts_frame_rule rule;
    unsigned reg;
    int32_t value;
} jts_frame_step;

/* Steps in code order. jts_code_added refuses a description that is inconsistent. */
typedef struct jts_frame {
    const jts_frame_step *steps;
    size_t count;
} jts_frame;

/* Each names a prologue at the start of the code and its epilogue at the very end. */
typedef enum jts_prologue {
    JTS_PROLOGUE_LEAF, /* none */
    /* x64    push rbp; mov rbp, rsp                     leave or pop rbp; ret
     * x86    push ebp; mov ebp, esp                     leave or pop ebp; ret
     * arm64  stp x29, x30, [sp, #-16]!; mov x29, sp     ldp x29, x30, [sp], #16; ret
     * arm    push {fp, lr}; mov fp, sp                  pop {fp, pc} */
    JTS_PROLOGUE_FRAME_POINTER,
    /* arm    push {r7, lr}; mov r7, sp                  pop {r7, pc} */
    JTS_PROLOGUE_THUMB
} jts_prologue;

/* A ready-made description, or NULL where the ISA has no such prologue. Signal-safe. */
JTS_API const jts_frame *jts_frame_standard(jts_isa isa, jts_prologue prologue);

#endif
