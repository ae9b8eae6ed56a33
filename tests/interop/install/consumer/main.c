/* The smallest JIT: one function, which counts down. */
#ifdef FROM_PAIR
#include "jitscope.h"
#else
#include <jitscope/jitscope.h>
#endif

#include <stdio.h>
#include <time.h>

int main(void)
{
    static const uint8_t x64[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};
    static const uint32_t arm64[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
    jts_machine *machine = jts_machine_native();
    const bool is_x64 = jts_machine_isa(machine) == JTS_ISA_X64;
    jts_code code = {.name = "count_down", .size = is_x64 ? sizeof x64 : sizeof arm64};
    jts_runtime *runtime;
    jts_status status = jts_runtime_create(NULL, &runtime);
    status = status ? status : jts_machine_alloc_code(machine, code.size, &code.address);
    status = status ? status
                    : jts_machine_write_code(machine, code.address,
                                             is_x64 ? (const void *)x64 : arm64, code.size);
    status = status ? status : jts_code_added(runtime, &code);
    while (!status && clock() < CLOCKS_PER_SEC / 10)
        status = jts_machine_call(machine, code.address, &(jts_addr){1000000}, 1, NULL);
    status = status ? status : jts_runtime_destroy(runtime);
    if (status)
        fprintf(stderr, "%s\n", jts_error_message());
    return status != JTS_OK;
}
