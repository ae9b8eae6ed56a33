#include "runtime/runtime.h"

const jts_module jts_unwind_module = {0};
