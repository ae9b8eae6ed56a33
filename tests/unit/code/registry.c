#include "journal.h"

#include "machine/machine.h"

#include <string.h>

static jts_runtime *runtime;
static const char *heard;

static int set_up(void **state)
{
    runtime = test_runtime(NULL);
    heard = "";
    return jts_listener_add(runtime, journal_hear, &heard, false);
}

static int tear_down(void **state)
{
    return jts_runtime_destroy(runtime);
}

static jts_status add(const char *name, jts_addr address, size_t size)
{
    return jts_code_added(runtime, &(jts_code){.name = name, .address = address, .size = size});
}

static const char *name_at(jts_addr address)
{
    char name[32];
    return jts_code_lookup(runtime, address, NULL, name, sizeof name) ? test_format("%s", name)
                                                                      : "nothing";
}

static jts_code_info info_at(jts_addr address)
{
    jts_code_info info;
    require(jts_code_lookup(runtime, address, &info, NULL, 0));
    return info;
}

static void code_is_found_by_any_address_inside_it(void **state)
{
    char name[] = "getter";
    jts_line lines[] = {{2, 11}, {4, 12}, {4, 13}, {9, 10}};
    const jts_code code = {.name = name,
                           .address = 0x100,
                           .size = 0x10,
                           .kind = JTS_CODE_GETTER,
                           .tier = JTS_TIER_MIDDLE,
                           .line = 9,
                           .function = 77,
                           .lines = lines,
                           .line_count = 4};
    assert_ok(jts_code_added(runtime, &code));
    memset(name, 0, sizeof name);
    memset(lines, 0, sizeof lines);

    assert_string_equal(name_at(0xff), "nothing");
    assert_string_equal(name_at(0x100), "getter");
    assert_string_equal(name_at(0x10f), "getter");
    assert_string_equal(name_at(0x110), "nothing");
    assert_string_equal(name_at(UINT64_MAX), "nothing");
    const jts_code_info info = info_at(0x103);
    require(info.id == 1 && info.address == 0x100 && info.size == 0x10 && info.function == 77);
    require(info.kind == JTS_CODE_GETTER && info.tier == JTS_TIER_MIDDLE && info.line == 11);
    assert_int_equal(info_at(0x100).line, 9);
    assert_int_equal(info_at(0x104).line, 13);
    require(jts_code_lookup(runtime, 0x100, NULL, name, 4));
    assert_string_equal(name, "get");

    assert_ok(jts_code_moved(runtime, 0x100, 0x108));
    require(info_at(0x108).id == 1 && info_at(0x10c).line == 13 && info_at(0x117).line == 10);
    assert_string_equal(name_at(0x107), "nothing");
}

static void evictions_are_told_before_their_cause(void **state)
{
    assert_ok(add("a", 0x10, 0x10));
    assert_ok(add("b", 0x20, 0x10));
    assert_ok(add("c", 0x30, 0x10));
    assert_ok(add("d", 0x1f, 2));
    assert_ok(jts_code_moved(runtime, 0x1f, 0x3f));
    assert_ok(jts_code_moved(runtime, 0x3f, 0x3f));
    require(jts_code_overlaps(runtime, 0, 0x40) && !jts_code_overlaps(runtime, 0, 0x3f));
    assert_ok(jts_code_removed(runtime, 0x3f));
    assert_string_equal(heard, "+a@10;+b@20;+c@30;-a@10,-b@20,+d@1f;-c@30,d:1f>3f;-d@3f;");
}

static void bad_calls_name_their_cause_and_change_nothing(void **state)
{
    assert_ok(add("a", 0x10, 0x10));
    assert_fails(add("b", 0x10, 0), JTS_ERR_EMPTY_RANGE, "empty range");
    assert_fails(add("b", UINTPTR_MAX - 3, 8), JTS_ERR_WRAPPED_RANGE, "wraps");
    assert_fails(add(NULL, 0x10, 8), JTS_ERR_ARGUMENT, "no name");
    assert_fails(jts_code_added(runtime, NULL), JTS_ERR_ARGUMENT, "NULL");
    assert_fails(jts_code_moved(runtime, 0x40, 0x50), JTS_ERR_NOT_FOUND, "move unknown code");
    assert_fails(jts_code_moved(runtime, 0x11, 0x50), JTS_ERR_NOT_FOUND, "inside 'a'");
    assert_fails(jts_code_moved(runtime, 0x10, UINTPTR_MAX - 3), JTS_ERR_WRAPPED_RANGE, "wraps");
    assert_fails(jts_code_removed(runtime, 0x40), JTS_ERR_NOT_FOUND, "remove unknown code");
    assert_fails(jts_code_removed(NULL, 0x10), JTS_ERR_ARGUMENT, "NULL");
    assert_fails(jts_function_moved(runtime, 0, 1), JTS_ERR_ARGUMENT, "cannot be 0");

    jts_code code = {.name = "b", .address = 0x10, .size = 8, .line_count = 2};
    assert_fails(jts_code_added(runtime, &code), JTS_ERR_ARGUMENT, "is NULL");
    code.lines = (const jts_line[]){{4, 1}, {2, 1}};
    assert_fails(jts_code_added(runtime, &code), JTS_ERR_ARGUMENT, "ascending");
    code.lines = (const jts_line[]){{4, 1}, {9, 1}};
    assert_fails(jts_code_added(runtime, &code), JTS_ERR_ARGUMENT, "past its 8 bytes");
    code.line_count = 0;
    code.inlined = (const jts_inlined[]){{0, 4, .name = "x"}, {2, 4, .name = "y"}};
    code.inlined_count = 2;
    assert_fails(jts_code_added(runtime, &code), JTS_ERR_ARGUMENT, "'y' in 'b' overlaps");
    assert_string_equal(heard, "+a@10;");
    assert_string_equal(name_at(0x10), "a");
}

static void moves_and_removals_are_refused_inside_a_hook(void **state)
{
    jts_hook_thread *thread = &jts_machine_block(jts_runtime_machine(runtime))->hook;
    assert_ok(add("a", 0x10, 0x10));
    thread->in_hook = 1;
    const jts_status moved = jts_code_moved(runtime, 0x10, 0x20);
    const jts_status removed = jts_code_removed(runtime, 0x10);
    thread->in_hook = 0;
    require(moved == JTS_ERR_IN_HOOK && removed == JTS_ERR_IN_HOOK);
    assert_string_equal(heard, "+a@10;");
}

static void a_batch_is_added_whole_or_not_at_all(void **state)
{
    jts_code codes[] = {{"a", 0x10, 8}, {"b", 0x20, 8}, {"c", 0x30, 0}};
    assert_fails(jts_code_added_batch(runtime, codes, 3), JTS_ERR_EMPTY_RANGE, "0x30");
    assert_string_equal(name_at(0x10), "nothing");
    codes[2] = (jts_code){"c", 0x14, 8};
    assert_ok(jts_code_added_batch(runtime, codes, 3));
    assert_ok(jts_code_added_batch(runtime, NULL, 0));
    assert_string_equal(heard, "+a@10,+b@20,-a@10,+c@14;");
}

static void an_identity_moves_with_all_its_tiers(void **state)
{
    const jts_code codes[] = {{"a", 0x10, 8, .function = 7},
                              {"b", 0x20, 8, .function = 7},
                              {"c", 0x30, 8, .function = 8},
                              {"d", 0x40, 8, .function = 9}};
    assert_ok(jts_code_added_batch(runtime, codes, 3));
    heard = "";
    assert_ok(jts_function_moved(runtime, 7, 9));
    assert_ok(jts_code_added(runtime, &codes[3]));
    assert_ok(jts_code_removed(runtime, 0x10));
    assert_ok(jts_function_moved(runtime, 9, 5));
    assert_ok(jts_code_removed(runtime, 0x20));
    assert_ok(jts_function_moved(runtime, 5, 6));
    assert_ok(jts_function_moved(runtime, 5, 4));
    require(info_at(0x30).function == 8 && info_at(0x40).function == 6);
    assert_string_equal(heard, "7=>9;+d@40;-a@10;9=>5;-b@20;5=>6;5=>4;");
}

static void listeners_come_and_go(void **state)
{
    const char *late = "";
    const char *informed = "";
    assert_ok(add("b", 0x20, 8));
    assert_ok(add("a", 0x10, 8));
    assert_ok(jts_listener_add(runtime, journal_hear, &late, false));
    assert_ok(jts_listener_add(runtime, journal_hear, &informed, true));
    assert_fails(jts_listener_add(runtime, journal_hear, &late, true), JTS_ERR_BUSY, "already");
    assert_ok(add("c", 0x30, 8));
    assert_ok(jts_listener_remove(runtime, journal_hear, &late));
    assert_fails(jts_listener_remove(runtime, journal_hear, &late), JTS_ERR_NOT_FOUND, "not added");
    assert_ok(add("d", 0x40, 8));
    assert_string_equal(late, "+c@30;");
    assert_string_equal(informed, "+a@10,+b@20;+c@30;+d@40;");
}

static void hand_over(const jts_code_event *event, void *successor)
{
    assert_string_equal(name_at(event->code->address), event->code->name);
    assert_fails(add("x", 0x90, 8), JTS_ERR_IN_HOOK, "listener");
    assert_fails(jts_code_removed(runtime, event->code->address), JTS_ERR_IN_HOOK, "listener");
    assert_ok(jts_listener_remove(runtime, hand_over, successor));
    assert_ok(jts_listener_add(runtime, journal_hear, successor, true));
}

static void a_listener_may_change_listeners_but_not_code(void **state)
{
    const char *in_event = "";
    const char *in_replay = "";
    assert_ok(jts_listener_add(runtime, hand_over, &in_event, false));
    assert_ok(add("a", 0x10, 8));
    assert_ok(add("b", 0x20, 8));
    assert_ok(jts_listener_add(runtime, hand_over, &in_replay, true));
    assert_string_equal(in_event, "+a@10;+b@20;");
    assert_string_equal(in_replay, "+a@10,+b@20;");
}

int main(void)
{
#define WITH_RUNTIME(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {WITH_RUNTIME(code_is_found_by_any_address_inside_it),
                                       WITH_RUNTIME(evictions_are_told_before_their_cause),
                                       WITH_RUNTIME(bad_calls_name_their_cause_and_change_nothing),
                                       WITH_RUNTIME(moves_and_removals_are_refused_inside_a_hook),
                                       WITH_RUNTIME(a_batch_is_added_whole_or_not_at_all),
                                       WITH_RUNTIME(an_identity_moves_with_all_its_tiers),
                                       WITH_RUNTIME(listeners_come_and_go),
                                       WITH_RUNTIME(a_listener_may_change_listeners_but_not_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
