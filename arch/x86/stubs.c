#include "arch/stubs.h"

const jts_arch_stubs jts_x86_stubs = {0};
