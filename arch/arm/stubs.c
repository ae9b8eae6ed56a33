#include "arch/stubs.h"

const jts_arch_stubs jts_arm_stubs = {0};
