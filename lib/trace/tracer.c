#include "runtime/runtime.h"

const jts_module jts_tracer_module = {0};
