/* Tiny functions for the machine under test. */
#ifndef TEST_SNIPPETS_H
#define TEST_SNIPPETS_H

#include "support.h"

#include "base/writer.h"

#include <stdlib.h>

/* Returns `value`, which is below 256. */
static inline size_t snippet_constant(uint8_t code[16], unsigned value)
{
    jts_writer out = jts_writer_over(code, 16);
    switch (jts_machine_isa(test_machine())) {
    case JTS_ISA_ARM:
        jts_put_int(&out, 0xe3a00000 | value, 4); /* mov r0, #value */
        jts_put_int(&out, 0xe12fff1e, 4);         /* bx lr */
        break;
    case JTS_ISA_ARM64:
        jts_put_int(&out, 0xd2800000 | value << 5, 4); /* mov x0, #value */
        jts_put_int(&out, 0xd65f03c0, 4);              /* ret */
        break;
    default:
        jts_put_int(&out, 0xb8 | (uint64_t)value << 8, 5); /* mov eax, value */
        jts_put_int(&out, 0xc3, 1);                        /* ret */
    }
    return out.size;
}

static inline jts_addr snippet_load_constant(unsigned value)
{
    uint8_t code[16];
    return test_load(code, snippet_constant(code, value));
}

static inline jts_addr snippet_call(jts_addr function)
{
    jts_addr result;
    assert_ok(jts_machine_call(test_machine(), function, NULL, 0, &result));
    return result;
}

/* The same code for each ISA, as hex: arm, arm64, x86, x64. ARM's are lists of words. */
typedef const char *const snippet[4];

static inline jts_addr snippet_load(jts_machine *machine, snippet versions, size_t *size)
{
    const jts_isa isa = jts_machine_isa(machine);
    uint8_t code[128];
    jts_writer out = jts_writer_over(code, sizeof code);
    for (char *at = (char *)versions[isa - JTS_ISA_ARM]; *at;)
        jts_put_int(&out, strtoul(at, &at, 16), isa == JTS_ISA_ARM || isa == JTS_ISA_ARM64 ? 4 : 1);
    jts_addr address;
    assert_ok(jts_machine_alloc_code(machine, out.size, &address));
    assert_ok(jts_machine_write_code(machine, address, code, out.size));
    if (size)
        *size = out.size;
    return address;
}

/* p(p): counts its argument, which is not 0, down to nothing and returns three times it. */
static snippet snippet_spin = {"e3a01000 e2811003 e2500001 1afffffc e1a00001 e12fff1e",
                               "d2800001 91000c21 f1000400 54ffffc1 aa0103e0 d65f03c0",
                               "8b 4c 24 04 31 c0 83 c0 03 49 75 fa c3",
                               "31 c0 83 c0 03 ff cf 75 f9 c3"};

/* p(pp): returns f(x) + 1 for its arguments (x, f). */
static snippet snippet_call_plus_one = {
    "e92d4010 e12fff31 e2800001 e8bd8010", "a9bf7bfd d63f0020 91000400 a8c17bfd d65f03c0",
    "83 ec 08 ff 74 24 0c ff 54 24 14 83 c4 0c 40 c3", "50 ff d6 59 48 ff c0 c3"};

static inline jts_frame snippet_call_plus_one_frame(void)
{
    static const jts_frame_step x86[] = {{3, JTS_FRAME_CFA, JTS_X86_ESP, 12},
                                         {7, JTS_FRAME_CFA, JTS_X86_ESP, 16},
                                         {14, JTS_FRAME_CFA, JTS_X86_ESP, 4}};
    static const jts_frame_step x64[] = {{1, JTS_FRAME_CFA, JTS_X64_RSP, 16},
                                         {4, JTS_FRAME_CFA, JTS_X64_RSP, 8}};
    switch (jts_machine_isa(test_machine())) {
    case JTS_ISA_ARM:
        return (jts_frame){.prologue = JTS_PROLOGUE_FRAMELESS, .saved = 1 << 4 | 1 << JTS_ARM_LR};
    case JTS_ISA_ARM64:
        return (jts_frame){.prologue = JTS_PROLOGUE_FRAMELESS,
                           .saved = 1 << JTS_ARM64_FP | 1 << JTS_ARM64_LR};
    case JTS_ISA_X86:
        return (jts_frame){.steps = x86, .count = JTS_COUNT(x86)};
    default:
        return (jts_frame){.steps = x64, .count = JTS_COUNT(x64)};
    }
}

#endif
