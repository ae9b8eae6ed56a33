/* Tiny functions for the machine under test. */
#ifndef TEST_SNIPPETS_H
#define TEST_SNIPPETS_H

#include "support.h"

#include "base/writer.h"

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

#endif
