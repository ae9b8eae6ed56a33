#include "arch/stubs.h"

const jts_arch_stubs jts_x64_stubs = {0};
