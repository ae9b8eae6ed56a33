#include "runtime/runtime.h"

const jts_module jts_sinks_module = {0};
