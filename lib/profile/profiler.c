#include "runtime/runtime.h"

const jts_module jts_profiler_module = {0};
