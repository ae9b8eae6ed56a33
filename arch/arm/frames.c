#include "arch/frames.h"

const jts_arch_frames jts_arm_frames = {0};
