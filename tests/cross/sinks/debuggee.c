/* A program to debug: main calls "caller", which has moved, that calls "outer", and a function
 * inlined two deep in that calls arrive. Both are frameless, and on ARM "outer" is Thumb code. They
 * lie among as many other functions as the first argument says, of which every third is removed.
 * The second is how long arrive spins. */
#include "functions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t spins;

__attribute__((noinline)) uintptr_t arrive(uintptr_t value);

uintptr_t arrive(uintptr_t value)
{
    for (volatile size_t left = spins; left; left--) {
    }
    return value + 1;
}

static void add_other(jts_runtime *runtime, jts_addr first, size_t number)
{
    char name[32];
    snprintf(name, sizeof name, "other%zu", number);
    assert_ok(jts_code_added(runtime,
                             &(jts_code){name, first + number * 16, 16, .file = "other.js",
                                         .line = (uint32_t)number + 1, .frame = &(jts_frame){0}}));
}

/* perf's unwinder needs the gap. */
static void load_with_gap(test_function *function)
{
    const size_t size = function->code.size;
    function->code.size = sizeof function->bytes;
    test_function_load(function);
    function->code.size = size;
}

static void load(test_function *function, bool thumb, jts_addr callee)
{
    const jts_frame frame = {.prologue =
                                 thumb ? JTS_PROLOGUE_THUMB_FRAMELESS : JTS_PROLOGUE_FRAMELESS,
                             .frame_bytes = 72};
    test_function_build(function, jts_machine_isa(test_machine()), frame, false, callee);
    load_with_gap(function);
    function->code.file = "a.js";
}

int main(int argc, char **argv)
{
    const size_t others = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    spins = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    jts_runtime *runtime;
    assert_ok(jts_runtime_create(NULL, &runtime));
    jts_addr first_other;
    assert_ok(jts_machine_alloc_code(test_machine(), (others + 1) * 16, &first_other));
    uint8_t pristine[16]; /* as removed code must be, with no breakpoint left in it */
    memcpy(pristine, (void *)(uintptr_t)first_other, sizeof pristine);

    test_function outer;
    test_function caller;
    load(&outer, jts_machine_isa(test_machine()) == JTS_ISA_ARM, test_bind(arrive));
    const uint32_t call = (uint32_t)(outer.return_site - outer.code.address) - 2;
    const jts_line lines[] = {{0, 10}, {call, 31}, {call + 4, 12}};
    const jts_inlined inlined[] = {{call, 4, "middle", "b.js", 20, 11},
                                   {call, 4, "inner", "c.js", 30, 21}};
    outer.code.name = "outer";
    outer.code.lines = lines;
    outer.code.line_count = 3;
    outer.code.inlined = inlined;
    outer.code.inlined_count = 2;
    load(&caller, false, outer.entry);
    caller.code.name = "caller";
    caller.code.line = 2;

    assert_ok(jts_code_added(runtime, &outer.code));
    for (size_t i = 0; i < others; i++) {
        add_other(runtime, first_other, i);
        if (i == others / 2)
            assert_ok(jts_code_added(runtime, &caller.code));
    }
    for (size_t i = 0; i < others; i += 3) {
        assert_ok(jts_code_removed(runtime, first_other + i * 16));
        require(memcmp((void *)(uintptr_t)(first_other + i * 16), pristine, 16) == 0);
    }
    const jts_addr from = caller.code.address;
    load_with_gap(&caller);
    assert_ok(jts_code_moved(runtime, from, caller.code.address));
    printf("result %d\n", (int)test_call(caller.entry, 41));
    return jts_runtime_destroy(runtime);
}
