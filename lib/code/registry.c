#include "runtime/runtime.h"

const jts_module jts_registry_module = {0};
