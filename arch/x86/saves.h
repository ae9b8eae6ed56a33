/* How a stub of x86 or x64 keeps the live state while it calls C. Its frame is:
 *
 *     return address | a site's ax | flags | bp | general registers | padding | save area | args
 *                                            ^ bp                                        sp ^
 */
#ifndef JTS_ARCH_X86_SAVES_H
#define JTS_ARCH_X86_SAVES_H

#include "arch/stubs.h"
#include "arch/x86/encode.h"

/* A rare save or restore of the x87 stack, which is written out of line. */
typedef struct jts_x86_detour {
    size_t branch;
    jts_x86_memory_op op;
} jts_x86_detour;

typedef struct jts_x86_frame {
    jts_stub_code *code;
    jts_x86 a;
    jts_saves saves;
    bool in_thunk;
    int32_t word;
    int32_t cfa;                                                 /* from bp */
    int32_t errno_at, in_use_at, x87_at, vectors_at, area_bytes; /* from sp */
    jts_x86_detour detours[4];
    size_t detour_count;
} jts_x86_frame;

/* Such a stub keeps the side stack itself in the usual case. */
static inline bool jts_x86_keeps_side_stack(const jts_stub_code *code)
{
    return code->machine->arch->info.isa == JTS_ISA_X64 && code->plan->expects_exits;
}

/* Pushes the flags, bp and the general registers. After a site ax holds the tail's address, and is
 * among them unless the stub keeps the side stack: that one works the tail out again. */
jts_x86_frame jts_x86_open_frame(jts_stub_code *code, bool in_thunk);

/* Leaves the processor's flags as they are, and the saved ones on the stack. */
void jts_x86_close_frame(jts_x86_frame *frame);
void jts_x86_pop_flags(jts_x86_frame *frame);

/* Describes the open frame again, for code that follows a jump or a return. */
void jts_x86_resume_frame(jts_x86_frame *frame);

/* The first aligns sp. The second overwrites ax, cx and dx, and the third ax. */
void jts_x86_reserve_area(jts_x86_frame *frame);
void jts_x86_save_state(jts_x86_frame *frame);
void jts_x86_restore_state(jts_x86_frame *frame);

void jts_x86_put_detours(jts_x86_frame *frame);

#endif
