/* What each ISA's frames look like. All of this is signal-safe. */
#ifndef JTS_ARCH_FRAMES_H
#define JTS_ARCH_FRAMES_H

#include "arch/arch.h"
#include "base/writer.h"

#include <jitscope/stack.h>

struct jts_row;
struct jts_image;

/* One instruction of a prologue. The one that undoes it is as long. */
typedef struct jts_prologue_op {
    uint32_t bytes;
    uint32_t grows;  /* the stack, by this many bytes; 0 points the frame pointer at sp instead */
    uint32_t stored; /* a bit per register, stored in ascending order from the new sp */
} jts_prologue_op;

typedef struct jts_prologue_plan {
    jts_prologue_op ops[JTS_REG_COUNT];
    size_t count;
    unsigned fp; /* JTS_REG_NONE if frameless */
    uint32_t return_bytes;
    bool pop_returns; /* undoing the first instruction is the return */
} jts_prologue_plan;

/* A frame record, as found in the first bytes of code that has no description. */
typedef struct jts_frame_guess {
    uint32_t pushed_at; /* the offset after its push */
    uint32_t framed_at; /* and after the frame pointer is set */
    unsigned fp;
    int32_t depth;         /* of sp below the CFA, after the push */
    int32_t fp_depth;      /* of the frame pointer below the CFA */
    int32_t fp_offset;     /* of the caller's frame pointer from the CFA */
    int32_t return_offset; /* and of the return address */
} jts_frame_guess;

typedef enum jts_guess_kind {
    JTS_GUESS_FRAMED,
    JTS_GUESS_LEAF, /* the return address may still be where the call left it */
    JTS_GUESS_NOTHING
} jts_guess_kind;

enum { JTS_GUESS_BYTES = 64, JTS_CALL_BYTES = 8, JTS_SIGRETURN_BYTES = 8 };

/* A way that the kernel returns from a signal handler, for those that have no unwind data. */
typedef struct jts_signal_frame {
    uint8_t code[JTS_SIGRETURN_BYTES];
    size_t code_bytes;
    int32_t offset;       /* of the saved registers from sp */
    const uint8_t *slots; /* the register in each word; JTS_REG_RETURN is pc */
    size_t slot_count;
} jts_signal_frame;

/* An exit frame is, from the CFA downwards: the return address, the frame pointer, the C function
 * and this marker, which is there only during the call. */
enum { JTS_EXIT_MARKER = 0x6a74e817, JTS_EXIT_RECORD_WORDS = 4, JTS_EXIT_MAX_STEPS = 16 };

typedef struct jts_exit_wrapper {
    jts_writer out;
    jts_frame_step steps[JTS_EXIT_MAX_STEPS];
    size_t count;
} jts_exit_wrapper;

/* Adds a step at the next instruction. */
static inline void jts_exit_mark(jts_exit_wrapper *wrapper, jts_frame_rule rule, unsigned reg,
                                 int32_t value)
{
    wrapper->steps[wrapper->count++] =
        (jts_frame_step){(int32_t)wrapper->out.size, rule, reg, value};
}

enum { JTS_SAVED_VECTORS = 8, JTS_SAVED_VECTOR_BYTES = 8 };

typedef struct jts_unwind_answers {
    bool (*is_described)(jts_addr pc);
    /* To the caller; pc is a return address, before and after. Each callee-saved vector register
     * gets the address that it is saved at, or 0. */
    bool (*unwind)(jts_regs *regs, jts_addr vectors[JTS_SAVED_VECTORS]);
} jts_unwind_answers;

typedef struct jts_arch_frames {
    unsigned return_column; /* in DWARF */
    jts_addr address_mask;  /* the bits of a return address that are not its signature */
    unsigned first_vector;  /* the first of the callee-saved ones, or 0 if there are none */
    bool signs_returns;
    bool records_are_uniform; /* every compiler's frame pointer points at the same record */

    /* False if the ISA has no such prologue. */
    bool (*plan)(const jts_frame *frame, jts_prologue_plan *plan);

    jts_guess_kind (*guess)(const uint8_t *code, size_t size, bool thumb, jts_frame_guess *guess);
    /* Whether the instruction returns, with nothing of the frame left. */
    bool (*is_return)(const uint8_t code[4], bool thumb);
    /* Whether the bytes before `address` end in a call. *target is 0 unless it is direct. */
    bool (*ends_in_call)(const uint8_t code[JTS_CALL_BYTES], jts_addr address, jts_addr *target);

    const jts_signal_frame *signal_frames;
    size_t signal_frame_count;

    void (*emit_exit)(jts_exit_wrapper *wrapper, const jts_exit_call *call);
    /* A second frame pointer that an exit frame keeps just below its marker, or JTS_REG_NONE. */
    unsigned exit_second_fp;

    /* Reads the ISA's own unwind index; NULL where that is .eh_frame. *function is its start. */
    bool (*read_index)(const struct jts_image *image, jts_addr pc, struct jts_row *row,
                       jts_addr *function);
    /* Has this process's unwinder ask about generated code; NULL where it is given .eh_frame. */
    void (*answer_unwinder)(const jts_unwind_answers *answers);
} jts_arch_frames;

extern const jts_arch_frames jts_arm_frames, jts_arm64_frames, jts_x86_frames, jts_x64_frames;

static inline void jts_plan_add(jts_prologue_plan *plan, uint32_t bytes, uint32_t grows,
                                uint32_t stored)
{
    plan->ops[plan->count++] = (jts_prologue_op){bytes, grows, stored};
}

/* Stores the callee-saved registers, sp and pc as they will be once this call returns. Defined for
 * the ISA being compiled for. */
void jts_host_regs(jts_regs *regs);

#endif
