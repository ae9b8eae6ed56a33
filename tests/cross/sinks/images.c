/* GDB's list, with readelf to judge the objects in it. */
#include "outputs.h"

static const char *read_object(const char *options)
{
    size_t count;
    const jts_gdb_entry *newest = test_gdb_entries(&count)->next; /* after the fence */
    test_write(test_path("object"), newest->bytes, (size_t)newest->size);
    const test_result result = test_run("readelf -W %s object", options);
    assert_string_equal(result.err, "");
    assert_int_equal(result.status, 0);
    return result.out;
}

static void an_object_has_names_lines_inlined_calls_and_unwind_data(void **state)
{
    static const char *const machines[] = {
        [JTS_ISA_ARM] = "ARM", [JTS_ISA_ARM64] = "AArch64", [JTS_ISA_X86] = "80386", "X86-64"};
    jts_runtime *runtime = test_runtime("gdb");
    jts_code code = test_nested_code(0x7000);
    code.frame = &(jts_frame){.prologue = JTS_PROLOGUE_FRAME_POINTER};
    assert_ok(jts_code_added(runtime, &code));
    assert_ok(jts_code_moved(runtime, 0x7000, 0x9000));

    assert_contains(read_object("-h"), machines[jts_machine_isa(test_machine())]);
    assert_lines(read_object("-Ss"), "text +NOBITS +0*9000 0+ 0*14 \n 20 FUNC +GLOBAL .* outer$");
    assert_lines(read_object("--debug-dump=decodedline"),
                 "^a.js +10 +0x9000 \n^a.js +11 +0x9002 \n^b.js +20 +0x9004 \n"
                 "^c.js +30 +0x9006 \n^a.js +12 +0x900c \n 0x9014");
    assert_lines(read_object("--debug-dump=info"),
                 " middle$\n inner$\n outer$\n<2>.*inlined_subroutine\ncall_line.* 11$\n"
                 "<3>.*inlined_subroutine\ncall_file.* 2$\ncall_line.* 21$\nlow_pc.*0x9006$");
    assert_lines(read_object("--debug-dump=frames"), "FDE.*pc=0*9000\\.\\.0*9014\nDW_CFA_offset");
    assert_ok(jts_runtime_destroy(runtime));
}

static void the_list_follows_random_changes_and_stays_short(void **state)
{
    enum { SLOTS = 1500 };
    bool live[SLOTS] = {0};
    const char *names[SLOTS];
    uint64_t seed = 4;
    size_t count;
    jts_runtime *runtime = test_runtime("gdb");
    for (size_t slot = 0; slot < SLOTS; slot++)
        names[slot] = test_format("function %zu\n", slot);
    for (size_t step = 0; step < 6000; step++) {
        const size_t slot = test_random(&seed) % SLOTS;
        jts_code code = test_nested_code(0x1000 + slot * 32);
        code.name = names[slot];
        live[slot] = !live[slot] || test_random(&seed) % 2;
        assert_ok(live[slot] ? jts_code_added(runtime, &code)
                             : jts_code_removed(runtime, code.address));
    }
    for (size_t slot = 0; slot < SLOTS; slot += 7)
        assert_int_equal(test_gdb_mentions(names[slot]), live[slot]);
    test_gdb_entries(&count);
    assert_in_range(count, 3, 80);
    assert_ok(jts_sink_stop(runtime, JTS_SINK_GDB));
    require(!test_gdb_entries(&count));
    assert_ok(jts_runtime_destroy(runtime));
}

static void erased_code_leaves_its_neighbours_readable(void **state)
{
    jts_runtime *runtime = test_runtime("gdb");
    const jts_code codes[] = {{"first", 0x100, 8},
                              {"second", 0x108, 8},
                              {"third", 0x110, 8},
                              {"bytecode", 0x118, 8, .tier = JTS_TIER_INTERPRETED}};
    assert_ok(jts_code_added_batch(runtime, codes, 4));
    assert_ok(jts_code_removed(runtime, 0x108));
    assert_lines(read_object("-Ss"), "NOBITS +0*1[01]0 \nNOBITS +0*1[01]0 ");
    assert_int_equal(test_count(read_object("-s"), "FUNC"), 2);
    require(test_gdb_mentions("first") && !test_gdb_mentions("second"));
    require(!test_gdb_mentions("bytecode"));
    assert_ok(jts_runtime_destroy(runtime));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_object_has_names_lines_inlined_calls_and_unwind_data),
        cmocka_unit_test(the_list_follows_random_changes_and_stays_short),
        cmocka_unit_test(erased_code_leaves_its_neighbours_readable)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
