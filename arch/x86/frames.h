/* What x86 and x64 frames have in common. */
#ifndef JTS_ARCH_X86_FRAMES_H
#define JTS_ARCH_X86_FRAMES_H

#include "arch/frames.h"

bool jts_x86_plan_prologue(const jts_arch *arch, const jts_frame *frame, jts_prologue_plan *plan);
jts_guess_kind jts_x86_guess_frame(const jts_arch *arch, const uint8_t *code, size_t size,
                                   jts_frame_guess *guess);
bool jts_x86_is_return(const uint8_t code[4], bool thumb);
bool jts_x86_ends_in_call(const uint8_t code[JTS_CALL_BYTES], jts_addr address, jts_addr *target);
void jts_x86_emit_exit(const jts_arch *arch, jts_exit_wrapper *wrapper, const jts_exit_call *call);

#endif
