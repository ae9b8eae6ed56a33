/* ARM's exception-handling ABI keeps unwind data in .ARM.exidx in place of .eh_frame. */
#ifndef JTS_ARCH_ARM_EXIDX_H
#define JTS_ARCH_ARM_EXIDX_H

#include "arch/frames.h"
#include "stack/image.h"
#include "stack/row.h"

/* The row holds between a function's prologue and its epilogue only. Signal-safe. */
bool jts_arm_read_exidx(const jts_image *image, jts_addr pc, jts_row *row, jts_addr *function);

/* Defined on ARM hosts only. */
void jts_arm_answer_unwinder(const jts_unwind_answers *answers);

#endif
