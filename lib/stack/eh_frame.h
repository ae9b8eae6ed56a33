#ifndef JTS_STACK_EH_FRAME_H
#define JTS_STACK_EH_FRAME_H

#include "base/writer.h"

#include <jitscope/code.h>

/* Fills an empty writer with the code's CIE, its FDE and the terminator, and returns the FDE's
 * offset. The code's frame is plain steps that have been checked. `address` is as in
 * jts_eh_frame_write, and `personality` is a routine for the unwinder to call, or 0. */
size_t jts_eh_frame_put(jts_writer *out, const jts_runtime *runtime, const jts_code *code,
                        jts_addr address, uintptr_t personality);

#endif
