/* What descriptions are refused, and their way to .eh_frame and back. */
#include "fixture.h"
#include "functions.h"

#include "arch/host.h"
#include "base/util.h"
#include "runtime/runtime.h"
#include "stack/describe.h"

#include <stdlib.h>

static void assert_refused(jts_frame frame, const char *cause)
{
    const jts_code code = {.name = "f", .address = 0x10000, .size = 32, .frame = &frame};
    size_t size;
    assert_int_not_equal(jts_code_added(runtime, &code), JTS_OK);
    assert_contains(jts_error_message(), cause);
    assert_false(jts_code_lookup(runtime, code.address, NULL, NULL, 0));
    assert_int_not_equal(jts_eh_frame_write(runtime, &code, 0, NULL, 0, &size), JTS_OK);
    assert_contains(jts_error_message(), cause);
}

static void inconsistent_steps_are_refused_with_their_cause(void **state)
{
    (void)state;
    const unsigned sp = jts_host_arch->sp;
    const unsigned fp = jts_host_arch->fp;
    const jts_frame_step grow = {4, JTS_FRAME_CFA, sp, 32};
    const struct {
        jts_frame_step steps[3];
        const char *cause;
    } cases[] = {
        {{grow, grow, {2, JTS_FRAME_CFA, sp, 16}}, "step 2, at offset 2, comes before"},
        {{grow, {-4, JTS_FRAME_CFA, sp, 16}, grow}, "comes before"},
        {{grow, grow, {33, JTS_FRAME_CFA, sp, 16}}, "needs 33 bytes of code, but there are 32"},
        {{grow, grow, {-30, JTS_FRAME_CFA, sp, 16}}, "needs 34 bytes"},
        {{grow, grow, {INT32_MIN, JTS_FRAME_CFA, sp, 16}}, "needs 2147483652 bytes"},
        {{grow, {4, JTS_FRAME_CFA, sp, -16}, grow}, "CFA below sp"},
        {{grow, {4, JTS_FRAME_CFA, JTS_REG_RETURN, 0}, grow}, "does not have"},
        {{grow, {4, JTS_FRAME_SAVED, 99, -16}, grow}, "does not have"},
        {{grow, {4, JTS_FRAME_MOVED, fp, -1}, grow}, "does not have"},
        {{grow, {4, JTS_FRAME_SAVED, sp, -16}, grow}, "gives sp a place"},
        {{grow, {4, JTS_FRAME_SAVED, JTS_REG_RETURN, -7}, grow}, "not aligned"},
        {{grow, {4, JTS_FRAME_SAVED, fp, INT32_MIN}, grow}, "8 MiB"},
        {{grow, {4, JTS_FRAME_SAVED, JTS_REG_RETURN, -64}, grow}, "return address below sp"},
        {{grow, {4, JTS_FRAME_SAVED, fp, -16}, {4, JTS_FRAME_SAVED, 3, -16}}, "one stack slot"},
        {{grow, {4, JTS_FRAME_RECALL, 0, 0}, grow}, "none was remembered"},
        {{grow, {4, (jts_frame_rule)99, 0, 0}, grow}, "unknown rule"},
    };
    for (size_t i = 0; i < JTS_COUNT(cases); i++)
        assert_refused((jts_frame){.steps = cases[i].steps, .count = 3}, cases[i].cause);
    assert_refused((jts_frame){.count = 1}, "NULL");
}

static void inconsistent_prologues_are_refused_with_their_cause(void **state)
{
    (void)state;
    const jts_prologue frameless = JTS_PROLOGUE_FRAMELESS;
    const jts_frame_step step = {0};
    assert_refused((jts_frame){.frame_bytes = 16}, "no prologue");
    assert_refused((jts_frame){.prologue = (jts_prologue)9}, "no such ready-made prologue");
    assert_refused((jts_frame){.prologue = frameless, .steps = &step, .count = 1}, "both");
    assert_refused((jts_frame){.prologue = frameless, .saved = 1u << jts_host_arch->sp},
                   "cannot push");
    assert_refused(
        (jts_frame){.prologue = JTS_PROLOGUE_FRAME_POINTER, .saved = 1u << jts_host_arch->fp},
        "again");
    assert_refused((jts_frame){.prologue = frameless, .frame_bytes = UINT32_MAX}, "1 GiB");
    assert_refused((jts_frame){.prologue = frameless, .return_count = 1}, "NULL");
    assert_refused((jts_frame){.prologue = frameless,
                               .frame_bytes = 16,
                               .returns = (const uint32_t[]){24, 12},
                               .return_count = 2},
                   "comes before");
    assert_null(jts_frame_standard(JTS_ISA_X64, JTS_PROLOGUE_THUMB));
    assert_non_null(jts_frame_standard(JTS_ISA_ARM, JTS_PROLOGUE_THUMB));
}

static size_t visits;

static jts_status compare_with_original(jts_addr address, size_t size, const jts_frame *frame,
                                        void *user)
{
    const jts_code *code = user;
    assert_int_equal(address, code->address);
    assert_int_equal(size, code->size);
    jts_steps steps = {0};
    assert_ok(jts_frame_expand(jts_host_arch, code->frame, &steps));
    const jts_frame expanded = {.steps = steps.items, .count = steps.count};
    jts_row_cursor original;
    jts_row_cursor read;
    jts_rows_open(&original, jts_host_arch, NULL, &expanded, 0, size);
    jts_rows_open(&read, jts_host_arch, NULL, frame, 0, size);
    for (size_t offset = 0; offset < size; offset++) {
        jts_frame_step changes[JTS_ROW_MAX_CHANGES];
        jts_rows_seek(&original, offset);
        jts_rows_seek(&read, offset);
        assert_int_equal(jts_row_diff(&original.row, &read.row, jts_host_arch, 0, changes), 0);
    }
    free(steps.items);
    visits++;
    return JTS_OK;
}

static size_t write_random_section(uint64_t *seed, test_function *function, jts_addr address,
                                   uint8_t section[512])
{
    const jts_isa isa = jts_host_arch->info.isa;
    test_function_build(function, isa, test_random_frame(isa, seed), test_random(seed) % 2, 0x1000);
    function->code.address = 0x20000;
    if (!function->frame.return_count) /* for each width of an advance */
        function->code.size += (size_t)1 << test_random(seed) % 18;
    size_t needed;
    size_t size;
    assert_int_equal(jts_eh_frame_write(runtime, &function->code, address, NULL, 0, &needed),
                     JTS_ERR_TOO_SMALL);
    assert_ok(jts_eh_frame_write(runtime, &function->code, address, section, 512, &size));
    assert_int_equal(size, needed);
    return size;
}

static void eh_frame_reads_back_as_the_same_rows(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned round = 0; round < 60; round++) {
        test_function function;
        uint8_t section[512];
        const jts_addr address = round % 2 ? 0x80000 : 0;
        const size_t size = write_random_section(&seed, &function, address, section);
        assert_ok(jts_eh_frame_read(jts_host_arch->info.isa, section, size, address,
                                    compare_with_original, &function.code));
    }
    assert_int_equal(visits, 60);
}

typedef struct read_steps {
    jts_frame_step steps[4];
    size_t count;
} read_steps;

static jts_status keep_steps(jts_addr address, size_t size, const jts_frame *frame, void *user)
{
    (void)address;
    (void)size;
    read_steps *kept = user;
    require(frame && frame->count <= JTS_COUNT(kept->steps));
    kept->count = frame->count;
    memcpy(kept->steps, frame->steps, frame->count * sizeof *frame->steps);
    return JTS_OK;
}

static void vector_registers_are_checked_and_read_back(void **state)
{
    (void)state;
    for (jts_isa isa = JTS_ISA_ARM; isa <= JTS_ISA_ARM64; isa++) {
        jts_runtime foreign = {.arch = jts_arch_get(isa)};
        const unsigned d8 = isa == JTS_ISA_ARM ? JTS_ARM_D8 : JTS_ARM64_D8;
        jts_frame_step steps[] = {{4, JTS_FRAME_CFA, foreign.arch->sp, 32},
                                  {4, JTS_FRAME_SAVED, d8, -32},
                                  {4, JTS_FRAME_SAVED, d8 + 7, -24},
                                  {8, JTS_FRAME_RESTORED, d8, 0}};
        const jts_frame frame = {.steps = steps, .count = JTS_COUNT(steps)};
        const jts_code code = {.address = 0x1000, .size = 16, .frame = &frame};
        uint8_t section[128];
        size_t size;
        read_steps read = {0};
        assert_ok(jts_eh_frame_write(&foreign, &code, 0, section, sizeof section, &size));
        assert_ok(jts_eh_frame_read(isa, section, size, 0, keep_steps, &read));
        assert_int_equal(read.count, frame.count);
        assert_memory_equal(read.steps, steps, sizeof steps);

        const struct {
            jts_frame_step step;
            const char *cause;
        } cases[] = {{{4, JTS_FRAME_SAVED, d8 + 8, -24}, "does not have"},
                     {{4, JTS_FRAME_SAVED, d8 + 1, -32}, "one stack slot"},
                     {{4, JTS_FRAME_SAVED, JTS_REG_RETURN, -32}, "one stack slot"},
                     {{4, JTS_FRAME_SAVED, d8 + 1, 0}, "outside the frame"},
                     {{4, JTS_FRAME_MOVED, d8 + 1, 0}, "moves a vector"}};
        for (size_t i = 0; i < JTS_COUNT(cases); i++) {
            steps[2] = cases[i].step;
            assert_fails(jts_eh_frame_write(&foreign, &code, 0, section, sizeof section, &size),
                         JTS_ERR_ARGUMENT, cases[i].cause);
        }
    }
}

static jts_status try_to_register(jts_addr address, size_t size, const jts_frame *frame, void *user)
{
    (void)address;
    (void)user;
    const jts_code code = {.name = "f", .address = 0x1000, .size = size % 4096, .frame = frame};
    (void)jts_code_added(runtime, &code);
    return JTS_OK;
}

static void damaged_eh_frame_is_read_within_bounds(void **state)
{
    (void)state;
    uint64_t seed = 2;
    unsigned refused = 0;
    for (unsigned round = 0; round < 3000; round++) {
        test_function function;
        uint8_t section[512];
        size_t size = write_random_section(&seed, &function, 0, section);
        if (round % 4 == 0)
            size = 1 + test_random(&seed) % size;
        uint8_t *damaged = malloc(size);
        require(damaged);
        memcpy(damaged, section, size);
        for (unsigned i = round % 4; i--;)
            damaged[test_random(&seed) % size] = (uint8_t)test_random(&seed);
        const jts_status status =
            jts_eh_frame_read(jts_host_arch->info.isa, damaged, size, 0, try_to_register, NULL);
        free(damaged);
        if (status != JTS_OK) {
            assert_fails(status, JTS_ERR_FORMAT, "malformed or cut short");
            refused++;
        }
    }
    assert_in_range(refused, 500, 2900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inconsistent_steps_are_refused_with_their_cause),
        cmocka_unit_test(inconsistent_prologues_are_refused_with_their_cause),
        cmocka_unit_test(eh_frame_reads_back_as_the_same_rows),
        cmocka_unit_test(vector_registers_are_checked_and_read_back),
        cmocka_unit_test(damaged_eh_frame_is_read_within_bounds),
    };
    return cmocka_run_group_tests(tests, test_create_runtime, test_destroy_runtime);
}
