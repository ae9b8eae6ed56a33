/* How to find the caller from one instruction. Frame descriptions, .eh_frame and .ARM.exidx all
 * come down to rows. All of this is signal-safe. */
#ifndef JTS_STACK_ROW_H
#define JTS_STACK_ROW_H

#include "arch/frames.h"

#include <jitscope/frame.h>

typedef enum jts_place {
    JTS_PLACE_AT_CFA,  /* in memory at the CFA + value */
    JTS_PLACE_AT_BASE, /* in memory at base_reg + value */
    JTS_PLACE_IN_REG,  /* in register `value` */
    JTS_PLACE_NOWHERE  /* the return address of the first frame */
} jts_place;

/* A register, its place and a value of 24 bits. */
typedef int32_t jts_rule;

enum { JTS_RULE_MAX_VALUE = (1 << 23) - 1 };

static inline jts_rule jts_rule_make(unsigned reg, jts_place place, int32_t value)
{
    return (jts_rule)((uint32_t)value << 8 | (uint32_t)place << 6 | reg);
}

static inline unsigned jts_rule_reg(jts_rule rule)
{
    return rule & 63;
}

static inline jts_place jts_rule_place(jts_rule rule)
{
    return (jts_place)(rule >> 6 & 3);
}

static inline int32_t jts_rule_value(jts_rule rule)
{
    return rule >> 8;
}

enum {
    JTS_ROW_INDIRECT = 1, /* the CFA is the word at cfa_reg + cfa_offset */
    JTS_ROW_SIGNAL = 2,   /* the caller was interrupted, so its pc is not a return address */
    JTS_ROW_SIGNED = 4
};

typedef struct jts_row {
    int32_t cfa_offset;
    uint8_t cfa_reg;
    uint8_t base_reg;
    uint8_t flags;
    uint8_t count;
    int32_t exit_offset; /* of the recorded C function from the CFA, or 0 */
    jts_rule return_rule;
    jts_rule rules[JTS_REG_COUNT]; /* for the registers that are not where the call left them */
    /* The slot of each callee-saved vector register from the CFA, or 0. Walks do not need them. */
    int32_t vectors[JTS_SAVED_VECTORS];
} jts_row;

/* Whether `reg` is a callee-saved vector register. */
static inline bool jts_is_vector(const jts_arch *arch, uint64_t reg)
{
    return arch->frames->first_vector && reg - arch->frames->first_vector < JTS_SAVED_VECTORS;
}

/* An exit thunk adds one to its return address's slot, to say that the hooks may be keeping it. */
static inline bool jts_row_may_be_hooked(const jts_row *row)
{
    return jts_rule_place(row->return_rule) == JTS_PLACE_AT_CFA &&
           jts_rule_value(row->return_rule) & 1;
}

/* The state that a call leaves. */
void jts_row_start(jts_row *row, const jts_arch *arch);

/* `reg` may be JTS_REG_RETURN in these three. */
jts_rule jts_row_get(const jts_row *row, unsigned reg);
void jts_row_set(jts_row *row, unsigned reg, jts_place place, int32_t value);
void jts_row_restore(jts_row *row, const jts_arch *arch, unsigned reg);

/* `kept` is the row of JTS_FRAME_REMEMBER. */
void jts_row_apply(jts_row *row, jts_row *kept, const jts_arch *arch, const jts_frame_step *step);

enum { JTS_ROW_MAX_CHANGES = JTS_REG_COUNT + JTS_SAVED_VECTORS + 3 };

/* Writes the steps that lead from one row to the other, and returns how many. */
size_t jts_row_diff(const jts_row *from, const jts_row *to, const jts_arch *arch, int32_t offset,
                    jts_frame_step steps[JTS_ROW_MAX_CHANGES]);

#endif
