#include "arch/stubs.h"

const jts_arch_stubs jts_arm64_stubs = {0};
