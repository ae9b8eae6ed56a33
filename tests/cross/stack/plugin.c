/* A C function with a frame of its own. It is built as a library, and with no unwind data. */
#include <stdint.h>

uintptr_t plugin_call(uintptr_t (*callback)(uintptr_t));

uintptr_t plugin_call(uintptr_t (*callback)(uintptr_t))
{
    volatile uintptr_t locals[100];
    locals[0] = 1;
    return callback(0) + locals[0];
}
