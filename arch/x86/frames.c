#include "arch/frames.h"

const jts_arch_frames jts_x86_frames = {0};
