/* `jitscope check`, as a porter runs it. */
#include "support.h"

#include <string.h>

#define CHECK TEST_PROGRAM("jitscope") " check"
#define EXAMPLE " --port '" TEST_BIN_DIR "/example-port.so'"
#define FLAWED(name) " --port '" FLAWED_DIR "/" name ".so'"

static jts_isa host(void)
{
    return jts_machine_isa(jts_machine_native());
}

static bool can_run(jts_isa isa)
{
    return TEST_HAS_SIM || host() == isa;
}

static void require_refusal(const char *flags, const char *message)
{
    const test_result result = test_run(CHECK " %s", flags);
    assert_int_equal(result.status, 2);
    assert_string_equal(result.out, "");
    assert_contains(result.err, message);
}

static void own_stubs_are_checked_on_every_target_by_default(void **state)
{
    (void)state;
    const test_result result = test_run(CHECK " --only stack-pointer");
    assert_int_equal(result.status, 0);
    assert_contains(result.out, test_format("%s native\n  stack-pointer         pass",
                                            jts_isa_describe(host())->name));
    for (jts_isa isa = JTS_ISA_ARM; TEST_HAS_SIM && jts_isa_describe(isa); isa++)
        assert_contains(result.out, test_format("%s simulated\n", jts_isa_describe(isa)->name));
}

static void the_example_adapter_passes(void **state)
{
    (void)state;
    const test_result linked = test_run(TEST_PROGRAM("example-port-check"));
    assert_int_equal(linked.status, host() == JTS_ISA_ARM ? 0 : 1);
    if (host() != JTS_ISA_ARM)
        assert_contains(linked.err, "a port for arm needs a simulator");
    if (!can_run(JTS_ISA_ARM)) {
        require_refusal(EXAMPLE, "this build has no simulator");
        return;
    }
    const test_result loaded = test_run(CHECK " --target arm" EXAMPLE);
    assert_int_equal(loaded.status, 0);
    assert_contains(loaded.out, "return-resolver       pass\n");
    assert_contains(loaded.out, " 0 failed");
}

static void the_guide_shows_the_example_adapter_whole(void **state)
{
    (void)state;
    size_t size;
    assert_contains(test_read(TEST_SOURCE_DIR "/docs/porting.md", &size),
                    test_read(TEST_SOURCE_DIR "/examples/port/port.c", &size));
}

static void a_bare_file_name_is_in_the_working_directory(void **state)
{
    (void)state;
    assert_int_equal(test_run("cp '" FLAWED_DIR "/no_symbol.so' mine.so").status, 0);
    require_refusal("--port mine.so", "mine.so has no symbol jts_check_port");
}

static void a_wrong_adapter_gets_a_message(void **state)
{
    (void)state;
    test_write(test_path("text.so"), "text\n", 5);
    require_refusal("--port absent.so", "cannot open the port 'absent.so': No such file");
    require_refusal("--port text.so", "must be a shared object built for this machine");
    require_refusal(FLAWED("old_version"),
                    "the adapter has version 2, but this kit takes version 1");
    if (can_run(JTS_ISA_X64))
        require_refusal("--target x64" EXAMPLE, "the port is for arm, and the target is x64");
}

static void wrong_flags_get_a_message(void **state)
{
    (void)state;
    require_refusal("--target mips", "arm64");
    require_refusal("--format=xml", "the formats are table, tap and junit");
    require_refusal("--seed -1", "--seed takes a whole number");
    require_refusal("--seed", "--seed needs a value");
    require_refusal("--only stak", "the groups are: stack registers return");
    require_refusal("--fast", "unknown flag '--fast'");
    require_refusal("mine.so", "an adapter is given with --port");
    assert_contains(test_run(CHECK " --help").out, "--port FILE.so");
}

static void checking_nothing_is_not_a_pass(void **state)
{
    (void)state;
    const test_result result = test_run(CHECK " --target native --only frames");
    assert_int_equal(result.status, 1);
    assert_contains(result.out, "frames                not checked");
    assert_contains(result.err, "nothing was checked");
}

static void a_report_that_cannot_be_written_is_an_error(void **state)
{
    (void)state;
    const test_result result = test_run(CHECK " --target native --only frames >/dev/full");
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "cannot write the report");
}

static void prove_reads_the_tap(void **state)
{
    (void)state;
    assert_int_equal(test_run(CHECK " --target native --only hook --format=tap >good.t").status, 0);
    assert_contains(test_run("prove -e cat good.t").out, "Result: PASS");
    if (!can_run(JTS_ISA_X86))
        return;
    const test_result run = test_run(CHECK FLAWED("no_site") " --only hook --format tap >bad.t");
    assert_int_equal(run.status, 1);
    assert_contains(run.err, "the adapter's own output");
    const test_result proved = test_run("prove -e cat bad.t");
    assert_contains(proved.out, "Failed test");
    assert_null(strstr(proved.out, "Parse errors"));
}

static void xmllint_reads_the_junit(void **state)
{
    (void)state;
    assert_int_equal(test_run(CHECK " --target native --only hook --format=junit >good.xml").status,
                     0);
    assert_contains(test_run("xmllint --xpath 'count(//testcase) = //testsuite/@tests and "
                             "not(//failure)' good.xml")
                        .out,
                    "true");
    if (!can_run(JTS_ISA_X86))
        return;
    assert_int_equal(
        test_run(CHECK FLAWED("no_site") " --only hook --format junit >bad.xml").status, 1);
    assert_contains(
        test_run("xmllint --xpath 'string(//testcase[failure]/@classname)' bad.xml").out,
        "<a> & \"b\" # SKIP\nok 9 ? caf\xc3\xa9");
    assert_contains(test_run("xmllint --xpath 'string(//skipped/@message)' bad.xml").out,
                    "not checked: the port does not offer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_stubs_are_checked_on_every_target_by_default),
        cmocka_unit_test(the_example_adapter_passes),
        cmocka_unit_test(the_guide_shows_the_example_adapter_whole),
        cmocka_unit_test(a_bare_file_name_is_in_the_working_directory),
        cmocka_unit_test(a_wrong_adapter_gets_a_message),
        cmocka_unit_test(wrong_flags_get_a_message),
        cmocka_unit_test(checking_nothing_is_not_a_pass),
        cmocka_unit_test(a_report_that_cannot_be_written_is_an_error),
        cmocka_unit_test(prove_reads_the_tap),
        cmocka_unit_test(xmllint_reads_the_junit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
