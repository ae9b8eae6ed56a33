#include "check/harness.h"

const jts_harness *jts_harness_get(jts_isa isa)
{
    static const jts_harness *const harnesses[] = {[JTS_ISA_ARM] = &jts_arm_harness,
                                                   [JTS_ISA_ARM64] = &jts_arm64_harness,
                                                   [JTS_ISA_X86] = &jts_x86_harness,
                                                   [JTS_ISA_X64] = &jts_x64_harness};
    return (size_t)isa < JTS_COUNT(harnesses) ? harnesses[isa] : NULL;
}

const jts_harness_convention *jts_harness_convention_get(const jts_harness *harness,
                                                         jts_convention id)
{
    for (size_t i = 0; i < harness->convention_count; i++)
        if (harness->conventions[i].id == id)
            return &harness->conventions[i];
    return NULL;
}
