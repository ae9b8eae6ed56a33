#include "runtime/runtime.h"

const jts_module jts_sampler_module = {0};
