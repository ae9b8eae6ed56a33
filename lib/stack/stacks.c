#include "runtime/runtime.h"

const jts_module jts_stacks_module = {0};
