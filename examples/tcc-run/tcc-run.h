#ifndef TCC_RUN_H
#define TCC_RUN_H

#include <jitscope/jitscope.h>

/* Calls `visit` for each function of an object file that libtcc wrote with -g, static ones too. It
 * is loaded with its main at `main_address`. Returns where its code ends. */
jts_addr object_each_function(const void *object, jts_addr main_address,
                              void (*visit)(jts_code *code));

/* libtcc fills in a field of ARM's cmp that should be zero. CPUs ignore it, but qemu does not. */
void object_mend_arm_compares(void *object);

typedef struct frame_room {
    jts_frame frame;
    jts_frame_step steps[8];
    uint32_t return_offset;
} frame_room;

/* Describes the frame that libtcc gave a function. */
const jts_frame *frame_describe(const jts_code *code, frame_room *room);

#endif
