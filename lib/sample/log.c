#include "runtime/runtime.h"

const jts_module jts_log_module = {0};
