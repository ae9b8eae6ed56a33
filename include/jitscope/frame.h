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

/* The callee-saved vector registers are d8 to d15, numbered upwards from these. They may be SAVED
 * and RESTORED, so that an exception gives them back to the frame that catches it. */
enum { JTS_ARM64_D8 = 72, JTS_ARM_D8 = 264 };

typedef enum jts_frame_rule {
    JTS_FRAME_CFA,      /* the CFA is `reg` + `value` */
    JTS_FRAME_SAVED,    /* the caller's `reg` is stored at CFA + `value` */
    JTS_FRAME_MOVED,    /* the caller's `reg` is held in register `value` */
    JTS_FRAME_RESTORED, /* `reg` is back where the call left it */
    JTS_FRAME_SIGNED,   /* the return address carries a signature (`value` 1) or none (0) */
    JTS_FRAME_REMEMBER, /* keeps the present state, before an epilogue in mid-function */
    JTS_FRAME_RECALL,   /* returns to the state last kept */
    JTS_FRAME_EXIT      /* the C function being called is stored at CFA + `value`; 0 ends that */
} jts_frame_rule;

typedef struct jts_frame_step {
    /* The first instruction that runs with this step done. It counts from the end of the entry
     * site, if the code has one; a negative offset counts back from the end of the code. */
    int32_t offset;
    jts_frame_rule rule;
    unsigned reg;
    int32_t value;
} jts_frame_step;

/* The ready-made prologues. Each instruction has its shortest encoding.
 *
 * A prologue builds its frame record, if it has one, then pushes the registers in jts_frame.saved,
 * and then takes jts_frame.frame_bytes with one `sub sp`. x86 and x64 push one register at a time,
 * by ascending number. ARM has one push. AArch64 stores them in ascending pairs with
 * `stp a, b, [sp, #-16]!`, and an odd last one with `str a, [sp, #-16]!`. */
typedef enum jts_prologue {
    JTS_PROLOGUE_LEAF, /* none */
    /* The body may move sp freely, and an epilogue need only end as shown.
     * x64    push rbp; mov rbp, rsp                     leave or pop rbp; ret
     * x86    push ebp; mov ebp, esp                     leave or pop ebp; ret
     * arm64  stp x29, x30, [sp, #-16]!; mov x29, sp     ldp x29, x30, [sp], #16; ret
     * arm    push {fp, lr}; mov fp, sp                  pop {fp, pc} */
    JTS_PROLOGUE_FRAME_POINTER,
    /* arm    push {r7, lr}; mov r7, sp                  pop {r7, pc} */
    JTS_PROLOGUE_THUMB,
    /* No frame record, so the body leaves sp alone. An epilogue is `add sp`, the pops in reverse
     * order, and the return. `saved` may hold the link register, which ARM pops into pc. */
    JTS_PROLOGUE_FRAMELESS,
    JTS_PROLOGUE_THUMB_FRAMELESS
} jts_prologue;

/* Either steps or a ready-made prologue; jts_code_added refuses one that is inconsistent.
 *
 *     code.frame = &(jts_frame){.prologue = JTS_PROLOGUE_FRAMELESS, .frame_bytes = 40};
 */
typedef struct jts_frame {
    const jts_frame_step *steps; /* in code order */
    size_t count;

    jts_prologue prologue;
    uint32_t start;       /* the prologue's offset, counted as a step's is */
    uint32_t saved;       /* a bit per register that it pushes, besides the frame record */
    uint32_t frame_bytes; /* of its `sub sp`; 0 if it has none */
    /* The offset of every return instruction, ascending. With none listed there is one, and it is
     * the last instruction of the code. */
    const uint32_t *returns;
    size_t return_count;

    /* The JIT registers unwind data for this code itself, so jitscope registers none. */
    bool own_unwind_data;
} jts_frame;

/* A description of the bare prologue that lives for ever, or NULL where the ISA has no such
 * prologue. Signal-safe. */
JTS_API const jts_frame *jts_frame_standard(jts_isa isa, jts_prologue prologue);

/* One function of an .eh_frame section. `frame` is valid during the call only, and is NULL if steps
 * cannot express the function's rules. */
typedef jts_status (*jts_eh_frame_visitor)(jts_addr address, size_t size, const jts_frame *frame,
                                           void *user);

/* Turns each FDE of a compiler's relocated .eh_frame into steps. `address` is where the section's
 * first byte is loaded. It stops at the first error, the visitor's included. */
JTS_API jts_status jts_eh_frame_read(jts_isa isa, const void *section, size_t size,
                                     jts_addr address, jts_eh_frame_visitor visit, void *user);

#endif
