#include "arch/frames.h"

const jts_arch_frames jts_arm64_frames = {0};
