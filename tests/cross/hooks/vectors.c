/* The default stub of x64 takes a shorter path while the x87 unit and the vectors' upper halves are
 * unused. A test that fills every register never sees that path, so this one leaves them clear. */
#include "support.h"

#include "machine/machine.h"

#include <string.h>

typedef struct xsave_area {
    _Alignas(64) uint8_t bytes[2688];
} xsave_area;

enum { MXCSR_AT = 24, XMM_AT = 160, XMM_END = 416, IN_USE_AT = 512, EXTENDED_AT = 576 };
enum { EVERY_PART = 0xe7, X87_OR_UPPER = 0x45 };

static xsave_area scrambled;
static int hook_calls;

static void fill(xsave_area *area, uint64_t seed, uint8_t parts, uint16_t mxcsr)
{
    uint32_t enabled;
    __asm__("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
    for (size_t i = XMM_AT; i < sizeof area->bytes; i++)
        area->bytes[i] = i < XMM_END || i >= EXTENDED_AT ? (uint8_t)test_random(&seed) : 0;
    memcpy(area->bytes + MXCSR_AT, &mxcsr, sizeof mxcsr);
    area->bytes[IN_USE_AT] = parts & enabled;
}

static void scramble(void)
{
    hook_calls++;
    __asm__ volatile("xrstor %0" : : "m"(scrambled), "a"(EVERY_PART), "d"(0));
}

static void scramble_at_entry(uintptr_t function, uintptr_t location, void *user)
{
    (void)function, (void)location, (void)user;
    scramble();
}

static void scramble_at_exit(uintptr_t function, jts_exit_kind kind, void *user)
{
    (void)function, (void)kind, (void)user;
    scramble();
}

/* Calls `function` in the state `before`, and stores the state that it leaves. */
static void call_in_state(jts_addr function, const xsave_area *before, xsave_area *after)
{
    static xsave_area own;
    unsigned parts = EVERY_PART;
    __asm__ volatile("xsave (%1); xrstor (%2); sub $128, %%rsp; call *%3; add $128, %%rsp;"
                     "xsave (%4); xrstor (%1)"
                     : "+a"(parts)
                     : "r"(&own), "r"(before), "r"(function), "r"(after), "d"(0)
                     : "memory");
}

static void clear_upper_halves_stay_clear_and_the_rest_is_kept(void **state)
{
    (void)state;
    if (jts_machine_native()->cpu.vector_bytes == 16)
        skip_because("this CPU has no AVX");
    jts_runtime *runtime = test_runtime("");
    assert_ok(jts_set_entry_hook(runtime, scramble_at_entry, NULL));
    assert_ok(jts_set_exit_hook(runtime, scramble_at_exit, NULL));
    uint8_t code[JTS_SITE_MAX_BYTES + 1];
    jts_addr function;
    jts_site site;
    assert_ok(jts_machine_alloc_code(test_machine(), sizeof code, &function));
    assert_ok(jts_emit_entry_site(runtime, NULL, code, sizeof code, function, &site));
    code[site.size] = 0xc3;
    assert_ok(jts_machine_write_code(test_machine(), function, code, site.size + 1));

    static xsave_area before, expected, found;
    fill(&before, 1, EVERY_PART & ~X87_OR_UPPER, 0x3f80);
    fill(&scrambled, 2, EVERY_PART, 0x5fbf);
    memcpy(scrambled.bytes, (const uint16_t[]){0x0f7f, 0x0021}, 4); /* x87 control and status */
    call_in_state(function + site.size, &before, &expected);
    call_in_state(function, &before, &found);
    assert_int_equal(hook_calls, 2);
    assert_memory_equal(found.bytes, expected.bytes, 5); /* with the x87 tags */
    assert_memory_equal(found.bytes + MXCSR_AT, expected.bytes + MXCSR_AT, 4);
    assert_memory_equal(found.bytes + XMM_AT, expected.bytes + XMM_AT, XMM_END - XMM_AT);
    assert_memory_equal(found.bytes + EXTENDED_AT, expected.bytes + EXTENDED_AT,
                        sizeof found - EXTENDED_AT);
    assert_ok(jts_runtime_destroy(runtime));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clear_upper_halves_stay_clear_and_the_rest_is_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
