#ifndef JTS_ARCH_STUBS_H
#define JTS_ARCH_STUBS_H

#include "arch/arch.h"

typedef struct jts_arch_stubs {
    int placeholder;
} jts_arch_stubs;

extern const jts_arch_stubs jts_arm_stubs, jts_arm64_stubs, jts_x86_stubs, jts_x64_stubs;

#endif
