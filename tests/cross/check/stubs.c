/* jitscope's own stubs, in every form, under the whole kit. */
#include "kit.h"

#include "base/util.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Sanitizers do not look at generated code, so they get the first form and the patchable one. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { FORM_STRIDE = 6 };
#else
enum { FORM_STRIDE = 1 };
#endif

static jts_check_report report;

static const char *runner(void)
{
    if (test_is_simulated())
        return "sim";
    if (!test_is_under_qemu())
        return "native";
    return getenv("QEMU_CPU") ? test_format("qemu-%s", getenv("QEMU_CPU")) : "qemu";
}

/* Over all forms: one failure fails, and one pass is enough to have checked. */
static jts_verdict verdict_of(const char *check)
{
    jts_verdict verdict = JTS_CHECK_NOT_CHECKED;
    for (size_t i = 0; i < report.count; i++) {
        const jts_check_result *result = &report.items[i];
        if (!strcmp(result->check, check) && result->verdict != JTS_CHECK_NOT_CHECKED &&
            verdict != JTS_CHECK_FAILED)
            verdict = result->verdict;
    }
    return verdict;
}

/* For the table at the end of ci/test. */
static void write_verdicts(void)
{
    static const char *const words[] = {[JTS_CHECK_PASSED] = "pass",
                                        [JTS_CHECK_FAILED] = "fail",
                                        [JTS_CHECK_NOT_CHECKED] = "not checked"};
    const char *isa = jts_isa_describe(kit_isa())->name;
    mkdir(VERDICTS_DIR, 0777);
    FILE *file = fopen(test_format(VERDICTS_DIR "/%s-%s.tsv", isa, runner()), "w");
    require(file);
    for (const jts_check_result *result = report.items; result < report.items + report.count;
         result++)
        if (kit_result(&report, result->check) == result)
            fprintf(file, "%s\t%s\t%s\t%s\n", isa, runner(), result->check,
                    words[verdict_of(result->check)]);
    assert_int_equal(fclose(file), 0);
}

static void every_form_passes_every_check(void **state)
{
    (void)state;
    const jts_check_options options = kit_options();
    jts_port port;
    for (size_t i = 0; jts_check_own_port(kit_isa(), i, &port); i += FORM_STRIDE)
        assert_ok(jts_check_run(&port, &options, &report));
    write_verdicts();
    kit_require_passed(&report);
}

static void require_checked(const char *const *checks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (verdict_of(checks[i]) != JTS_CHECK_PASSED)
            fail_with("%s did not pass", checks[i]);
}

static void a_hook_that_overwrites_everything_changes_nothing(void **state)
{
    (void)state;
    static const char *const checks[] = {"registers-general", "registers-vector", "registers-flags",
                                         "registers-fp-control", "registers-errno"};
    require_checked(checks, JTS_COUNT(checks));
    const jts_check_result *wide = kit_result(&report, "registers-full-width");
    if (wide && wide->verdict != JTS_CHECK_PASSED)
        assert_contains(wide->detail, "this CPU has no");
}

static void the_hook_runs_aligned_from_every_stack_offset(void **state)
{
    (void)state;
    static const char *const checks[] = {"stack-alignment", "stack-pointer", "stack-caller-frame"};
    require_checked(checks, JTS_COUNT(checks));
}

static void what_a_runner_can_check_is_checked(void **state)
{
    (void)state;
    static const char *const simulated[] = {"frames", "stack-signals", "signatures-scalar"};
    static const char *const native[] = {"signatures-scalar", "signatures-struct",
                                         "signatures-variadic"};
    require_checked(test_is_simulated() ? simulated : native, JTS_COUNT(native));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_passes_every_check),
        cmocka_unit_test(a_hook_that_overwrites_everything_changes_nothing),
        cmocka_unit_test(the_hook_runs_aligned_from_every_stack_offset),
        cmocka_unit_test(what_a_runner_can_check_is_checked),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    jts_check_report_free(&report);
    return failed;
}
