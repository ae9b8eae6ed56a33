#include "arch/frames.h"

const jts_arch_frames jts_x64_frames = {0};
