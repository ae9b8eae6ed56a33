/* Objects from clang and gcc, checked against what binutils reads from them. */
#include "support.h"

#include "base/util.h"

#include <jitscope/elf.h>
#include <jitscope/sim.h>

#include <stdlib.h>

enum { TEXT = 0x20000000 };

static jts_addr symbol(const char *name)
{
    return strtoul(test_run("nm program.o | grep ' %s$'", name).out, NULL, 16) & ~1UL;
}

static jts_addr find_outer(const char *name, void *user)
{
    (void)user;
    return strcmp(name, "outer") == 0 ? TEXT + symbol(name) : 0;
}

static jts_addr find_at(const char *name, void *address)
{
    return (uintptr_t)address;
}

static const char *compile(const char *compiler, size_t *size)
{
    assert_string_equal(
        test_run("%s -O1 -g -c '" TEST_SOURCE_DIR "/tests/interop/orc/program.c'", compiler).err,
        "");
    return test_read(test_path("program.o"), size);
}

static void count_descriptions(const jts_code_event *event, void *counts)
{
    if (strcmp(event->code->name, "outer") == 0 && event->code->frame)
        ((size_t *)counts)[0] = event->code->frame->count;
    if (strcmp(event->code->name, "inner") == 0 && event->code->inlined_count)
        ((size_t *)counts)[1] = strcmp(event->code->inlined[0].name, "mix") == 0 &&
                                event->code->inlined[0].call_line == 18;
}

static void lines_equal_addr2lines_at_every_byte(void **compiler)
{
    size_t size;
    size_t counts[2] = {0};
    const char *image = compile(*compiler, &size);
    jts_runtime *runtime = test_runtime(NULL);
    jts_elf *object;
    assert_ok(jts_listener_add(runtime, count_descriptions, counts, false));
    assert_ok(jts_elf_added(runtime, image, size, &(jts_elf_options){.find_function = find_outer},
                            &object));
    require(counts[0] >= 2 && counts[1]);

    const jts_addr start = symbol("inner");
    jts_code_info info;
    char name[16];
    require(jts_code_lookup(runtime, TEXT + start, &info, name, sizeof name));
    assert_string_equal(name, "inner");
    char *lines = (char *)test_run("seq %d %d | xargs printf '%%x\\n' | addr2line -e program.o -j "
                                   ".text | sed -E 's/.*:([0-9]*).*/0\\1/'",
                                   (int)start, (int)(start + info.size - 1))
                      .out;
    for (jts_addr at = TEXT + start; at < info.address + info.size; at++) {
        const unsigned long expected = strtoul(lines, &lines, 10);
        require(jts_code_lookup(runtime, at, &info, NULL, 0));
        if (expected)
            assert_int_equal(info.line, expected);
    }
    jts_elf_removed(object);
    assert_false(jts_code_lookup(runtime, TEXT + start, NULL, NULL, 0));
    assert_ok(jts_runtime_destroy(runtime));
}

static void a_wrong_image_is_named_and_adds_nothing(void **state)
{
    (void)state;
    size_t size;
    const char *image = compile("clang", &size);
    jts_runtime *runtime = test_runtime(NULL);
    const jts_elf_options options = {.find_function = find_outer};
    assert_fails(jts_elf_added(runtime, "text", 4, &options, NULL), JTS_ERR_FORMAT,
                 "not a relocatable ELF");
    assert_fails(jts_elf_added(runtime, image, size / 2, &options, NULL), JTS_ERR_FORMAT,
                 "cut short");
    assert_fails(
        jts_elf_added(runtime, image, size, &(jts_elf_options){.find_function = find_at}, NULL),
        JTS_ERR_NOT_FOUND, "is loaded");
    assert_false(jts_code_lookup(runtime, TEXT, NULL, NULL, 0));
    assert_ok(jts_runtime_destroy(runtime));

    jts_machine *arm;
    assert_ok(jts_sim_create(JTS_ISA_ARM, NULL, &arm));
    assert_ok(jts_runtime_create(&(jts_runtime_options){.machine = arm}, &runtime));
    assert_fails(jts_elf_added(runtime, image, size, &options, NULL), JTS_ERR_FORMAT,
                 "not for arm");
    assert_ok(jts_runtime_destroy(runtime));
    jts_sim_destroy(arm);
}

static void section_headers_can_give_the_addresses(void **state)
{
    (void)state;
    size_t size;
    compile("clang", &size);
    const jts_addr offset = symbol("inner");
    assert_int_equal(test_run("objcopy --change-section-address .text=%d program.o", TEXT).status,
                     0);
    const char *image = test_read(test_path("program.o"), &size);
    jts_runtime *runtime = test_runtime(NULL);
    assert_ok(jts_elf_added(runtime, image, size, NULL, NULL));
    jts_code_info info;
    require(jts_code_lookup(runtime, TEXT + offset, &info, NULL, 0));
    assert_int_equal(info.address, TEXT + offset);
    assert_in_range(info.line, 14, 19);
    assert_ok(jts_runtime_destroy(runtime));
}

static void a_function_may_be_in_a_section_past_65535(void **state)
{
    assert_string_equal(
        test_run("{ seq -f '.section .s%%g' 66000; echo '.type outer, @function; .globl outer;"
                 " outer: nop; ret; .size outer, 2'; } | as -o program.o")
            .err,
        "");
    size_t size;
    const char *image = test_read(test_path("program.o"), &size);
    jts_runtime *runtime = test_runtime(NULL);
    assert_ok(jts_elf_added(runtime, image, size,
                            &(jts_elf_options){.find_function = find_at, .user = (void *)TEXT},
                            NULL));
    require(jts_code_lookup(runtime, TEXT + 1, NULL, NULL, 0));
    assert_ok(jts_runtime_destroy(runtime));
}

static void a_function_larger_than_its_section_is_refused(void **state)
{
    test_run("echo '.type f, @function; .globl f; f: ret; .size f, 4096' | as -o program.o");
    size_t size;
    const char *image = test_read(test_path("program.o"), &size);
    jts_runtime *runtime = test_runtime(NULL);
    const jts_elf_options options = {.find_function = find_at, .user = (void *)TEXT};
    assert_fails(jts_elf_added(runtime, image, size, &options, NULL), JTS_ERR_FORMAT,
                 "function f lies outside");
    assert_ok(jts_runtime_destroy(runtime));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(lines_equal_addr2lines_at_every_byte, "clang"),
        cmocka_unit_test_prestate(lines_equal_addr2lines_at_every_byte,
                                  "clang -gdwarf-4 -mcmodel=large"),
        cmocka_unit_test_prestate(lines_equal_addr2lines_at_every_byte, "gcc"),
        cmocka_unit_test(a_wrong_image_is_named_and_adds_nothing),
        cmocka_unit_test(a_function_may_be_in_a_section_past_65535),
        cmocka_unit_test(a_function_larger_than_its_section_is_refused),
        cmocka_unit_test(section_headers_can_give_the_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
