/* V8's own tick processor reads the log, and counts as we do. */
#include "recording.h"

/* The rows of a report's section of generated code, as "ticks name". */
static const char *generated_rows(const char *command)
{
    const test_result result = test_run("%s *.log | sed -En '/^ .(JavaScript|Generated "
                                        "code).:/,/^$/ s/^ +([0-9]+) .*%%  (JS: )?/\\1 /p'"
                                        " | LC_ALL=C sort",
                                        command);
    assert_null(strstr(result.err, "line "));
    assert_null(strstr(result.err, "unknown"));
    return result.out;
}

static void check_against_each_node(const char *expected)
{
    const char *ours = generated_rows(TEST_PROGRAM("jitscope") " report");
    assert_contains(ours, expected);
    if (test_run("command -v node").status != 0)
        skip_because("node is not installed");
    assert_string_equal(generated_rows("node --prof-process"), ours);
    if (test_run("test -x \"$JITSCOPE_TOOLS/node26/bin/node\"").status != 0)
        skip_because("node 26 is not under JITSCOPE_TOOLS");
    assert_string_equal(generated_rows("\"$JITSCOPE_TOOLS/node26/bin/node\" --prof-process"), ours);
}

static void node_counts_the_demo_as_we_do(void **state)
{
    (void)state;
    assert_int_equal(test_run("rm -f *.log; JITSCOPE=prof " TEST_PROGRAM("tcc-run") " '%s'",
                              TEST_SOURCE_DIR "/examples/tcc-run/demo.c")
                         .status,
                     0);
    check_against_each_node(" is_safe ");
}

static size_t one_frame(jts_interpreter_frame *frames, size_t limit, void *pc)
{
    frames[0] = (jts_interpreter_frame){.pc = *(const jts_addr *)pc};
    return JTS_MIN(limit, 1);
}

static void tick_at(jts_runtime *runtime, jts_addr pc, int count)
{
    jts_thread *thread;
    assert_ok(jts_thread_attach(runtime, &thread));
    jts_thread_set_interpreter(thread, one_frame, &pc);
    while (count--)
        jts_thread_add_tick(thread);
    jts_thread_set_interpreter(thread, NULL, NULL);
}

/* The code lies in the program's own data, right behind what is logged as a library. */
static void node_follows_moves_reuse_tiers_and_odd_names(void **state)
{
    (void)state;
    static char space[256];
    const jts_addr base = jts_address(space);
    test_run("rm -f *.log");
    jts_runtime *runtime = test_runtime(NULL);
    assert_ok(jts_sampler_configure(runtime, &(jts_sampler_options){.clock = JTS_CLOCK_NONE}));
    assert_ok(jts_runtime_enable(runtime, "prof"));
    jts_code code = {.name = "a,\"b\" é", .address = base, .size = 16, .function = base + 4};
    assert_ok(jts_code_added(runtime, &code));
    tick_at(runtime, base + 8, 1);
    assert_ok(jts_code_removed(runtime, base));
    code.name = "b";
    const bool node_has_middle_tier = strncmp(test_run("node --version").out, "v18.", 4) != 0;
    for (code.tier = JTS_TIER_INTERPRETED; code.tier <= JTS_TIER_OPTIMIZED; code.tier++) {
        if (code.tier == JTS_TIER_MIDDLE && !node_has_middle_tier)
            continue;
        assert_ok(jts_code_added(runtime, &code));
        tick_at(runtime, base, (int)code.tier);
        assert_ok(jts_code_moved(runtime, base, base + 64));
        tick_at(runtime, base + 64 + 15, 10);
    }
    code = (jts_code){.name = "s", .address = base + 60, .size = 8, .kind = JTS_CODE_STUB};
    assert_ok(jts_code_added(runtime, &code));
    tick_at(runtime, base + 64, 5);
    assert_ok(jts_runtime_destroy(runtime));
    check_against_each_node(test_format("1 a,\"b\" é\n11 ~b\n12 ^b\n%s14 *b\n5 Stub: s\n",
                                        node_has_middle_tier ? "13 +b\n" : ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(node_counts_the_demo_as_we_do),
        cmocka_unit_test(node_follows_moves_reuse_tiers_and_odd_names)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
