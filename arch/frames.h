#ifndef JTS_ARCH_FRAMES_H
#define JTS_ARCH_FRAMES_H

#include "arch/arch.h"

typedef struct jts_arch_frames {
    int placeholder;
} jts_arch_frames;

extern const jts_arch_frames jts_arm_frames, jts_arm64_frames, jts_x86_frames, jts_x64_frames;

#endif
