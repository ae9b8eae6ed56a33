/* Our unwind data as readelf reads it, libc's as we read it, and a newer libgcc. */
#include "functions.h"

#include "arch/frames.h"
#include "arch/host.h"
#include "os/imports.h"
#include "runtime/runtime.h"
#include "stack/state.h"

#include <dlfcn.h>
#include <elf.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef bool (*row_finder)(jts_addr pc, jts_row *row);

static unsigned register_named(const jts_arch *arch, const char *name)
{
    for (unsigned reg = 0; reg < arch->general_count; reg++)
        if (!strcmp(name, arch->register_names[reg]) ||
            (*name == 'r' && atoi(name + 1) == (int)reg && name[1] <= '9'))
            return reg;
    return strcmp(name, "ra") ? JTS_REG_NONE : JTS_REG_RETURN;
}

/* A line such as "0000000000401004 rsp+16 c-16 u c-8", under the registers in `columns`. */
static bool compare_line(const jts_arch *arch, char *line, const unsigned *columns, row_finder find)
{
    char *rest;
    const jts_addr pc = strtoull(strtok_r(line, " ", &rest), NULL, 16);
    char *cfa = strtok_r(NULL, " ", &rest);
    char *sign = strpbrk(cfa, "+-");
    jts_row row;
    if (!sign || !find(pc, &row))
        return false;
    assert_int_equal(row.cfa_offset, atoi(sign));
    *sign = 0;
    assert_int_equal(row.cfa_reg, register_named(arch, cfa));
    for (const char *cell; (cell = strtok_r(NULL, " ", &rest));) {
        if (*cell == '(') /* the name of the register in the cell before */
            continue;
        const unsigned reg = *columns++;
        if (reg == JTS_REG_NONE)
            continue;
        const jts_rule rule = jts_row_get(&row, reg);
        assert_int_equal(jts_rule_place(rule) == JTS_PLACE_AT_CFA, *cell == 'c');
        if (*cell == 'c')
            assert_int_equal(jts_rule_value(rule), atoi(cell + 1));
    }
    return true;
}

/* Returns how many of readelf's rows were compared, and how many there are in *total. */
static size_t compare_with_readelf(const jts_arch *arch, const char *path, row_finder find,
                                   size_t *total)
{
    const test_result result = test_run("readelf --debug-dump=no-follow-links -wF '%s'", path);
    assert_int_equal(result.status, 0);
    assert_string_equal(result.err, "");
    unsigned columns[64] = {0};
    size_t compared = 0;
    bool in_fde = false;
    char *rest;
    *total = 0;
    for (char *line = strtok_r((char *)result.out, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        char *names = strstr(line, " CFA ");
        if (strstr(line, " FDE ") || strstr(line, " CIE") || strstr(line, " ZERO ")) {
            in_fde = strstr(line, " FDE ");
        } else if (names) {
            size_t count = 0;
            for (char *name = strtok(names + 4, " "); name; name = strtok(NULL, " "))
                columns[count++] = register_named(arch, name);
        } else if (in_fde) {
            compared += compare_line(arch, line, columns, find);
            ++*total;
        }
    }
    return compared;
}

static jts_runtime *runtime;
static Dl_info libc;

static bool find_in_libc(jts_addr pc, jts_row *row)
{
    jts_addr function;
    return jts_native_find(&runtime->stacks->native, runtime->arch,
                           jts_address(libc.dli_fbase) + pc, row, &function);
}

static void all_of_libcs_rows_are_read_as_readelf_reads_them(void **state)
{
    (void)state;
    runtime = test_runtime(NULL);
    assert_true(dladdr(dlsym(RTLD_NEXT, "qsort"), &libc));
    size_t total;
    const size_t compared =
        compare_with_readelf(jts_host_arch, libc.dli_fname, find_in_libc, &total);
    assert_true(total > 10000);
    assert_true(total - compared < 10); /* readelf does not work out expressions */
    assert_ok(jts_runtime_destroy(runtime));
}

static size_t described, inexpressible;

static jts_status register_function(jts_addr address, size_t size, const jts_frame *frame,
                                    void *user)
{
    (void)user;
    jts_frame own = frame ? *frame : (jts_frame){0};
    own.own_unwind_data = true;
    const jts_code code = {.name = "f", .address = address, .size = size, .frame = &own};
    ++*(frame ? &described : &inexpressible);
    return jts_code_added(runtime, &code);
}

static void a_compilers_unwind_data_becomes_descriptions_that_are_accepted(void **state)
{
    (void)state;
    runtime = test_runtime(NULL);
    assert_true(dladdr(dlsym(RTLD_NEXT, "qsort"), &libc));
    const test_result section =
        test_run("objdump -h '%s' | awk '$2 == \".eh_frame\" { print $3, $4 }'", libc.dli_fname);
    char *rest;
    const size_t size = strtoull(section.out, &rest, 16);
    const jts_addr address = jts_address(libc.dli_fbase) + strtoull(rest, NULL, 16);
    assert_ok(jts_eh_frame_read(jts_host_arch->info.isa, jts_pointer(address), size, address,
                                register_function, NULL));
    assert_true(described > 2000);
    assert_in_range(inexpressible, 1, 20); /* the PLT, longjmp, and the ends of stacks */
    assert_ok(jts_runtime_destroy(runtime));
}

static const jts_arch *arch;
static test_function function;
static jts_steps steps;

static bool find_in_function(jts_addr pc, jts_row *row)
{
    const jts_frame frame = {.steps = steps.items, .count = steps.count};
    jts_row_cursor cursor;
    jts_rows_open(&cursor, arch, NULL, &frame, 0, function.code.size);
    jts_rows_seek(&cursor, pc - function.code.address);
    *row = cursor.row;
    return true;
}

/* An object of the ISA whose .eh_frame is the bytes given, at `address`. */
static void write_object(const void *section, size_t size, jts_addr address)
{
    const bool wide = arch->info.word_bytes == 8;
    test_write(test_path("section"), section, size);
    assert_int_equal(test_run("objcopy -I binary -O elf%d-little --rename-section .data=.eh_frame "
                              "--change-addresses %#llx section object",
                              wide ? 64 : 32, (unsigned long long)address)
                         .status,
                     0);
    char *object = (char *)test_read(test_path("object"), &size);
    const uint16_t machine = (uint16_t)arch->info.elf_machine;
    memcpy(object + offsetof(Elf32_Ehdr, e_machine), &machine, sizeof machine);
    test_write(test_path("object"), object, size);
}

static void readelf_finds_our_rows_in_our_unwind_data_on_every_isa(void **state)
{
    (void)state;
    uint64_t seed = 9;
    for (unsigned round = 0; round < 24; round++) {
        const jts_isa isa = (jts_isa)(JTS_ISA_ARM + round % 4);
        arch = jts_arch_get(isa);
        test_function_build(&function, isa, test_random_frame(isa, &seed), round % 3, 0x1000);
        function.code.address = 0x20000;
        steps.count = 0;
        assert_ok(jts_frame_expand(arch, &function.frame, &steps));

        uint8_t section[512];
        size_t size;
        const jts_addr address = round / 4 % 2 ? 0x30000 : 0;
        assert_ok(jts_eh_frame_write(&(jts_runtime){.arch = arch}, &function.code, address, section,
                                     sizeof section, &size));
        write_object(section, address ? size - JTS_EH_FRAME_HDR_BYTES : size, address);
        size_t total;
        assert_true(compare_with_readelf(arch, "object", find_in_function, &total) >= 2);
    }
    free(steps.items);
}

static void exceptions_cross_generated_code_with_an_indexed_libgcc(void **state)
{
    (void)state;
    const char *tools = getenv("JITSCOPE_TOOLS");
    const char *library = test_format("%s/libgcc/lib/libgcc_s.so.1", tools ? tools : "");
    if (access(library, R_OK) != 0)
        skip_because("JITSCOPE_TOOLS has no libgcc");
    /* A search that the loader leaves unbound cannot be followed, so functions are registered. */
    static const char *const bindings[] = {"", "LD_BIND_NOT=1"};
    for (size_t i = 0; i < JTS_COUNT(bindings); i++) {
        const test_result result =
            test_run("%s LD_PRELOAD='%s' '" EXCEPTIONS_TEST "'", bindings[i], library);
        assert_contains(result.err, "[  PASSED  ]");
        assert_int_equal(result.status, 0);
    }
}

static void the_host_unwinds_after_closing_a_library_that_holds_jitscope(void **state)
{
    (void)state;
    void *addresses[64];
    const int depth = backtrace(addresses, JTS_COUNT(addresses));
    void *library = dlopen(EMBEDDER, RTLD_NOW);
    require(library);
    assert_true(((bool (*)(void))dlsym(library, "embedder_run"))());
    assert_null(jts_os_import_slot(library, "calloc")); /* as it is read-only */
    dlclose(library);
    assert_int_equal(backtrace(addresses, JTS_COUNT(addresses)), depth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_of_libcs_rows_are_read_as_readelf_reads_them),
        cmocka_unit_test(a_compilers_unwind_data_becomes_descriptions_that_are_accepted),
        cmocka_unit_test(readelf_finds_our_rows_in_our_unwind_data_on_every_isa),
        cmocka_unit_test(exceptions_cross_generated_code_with_an_indexed_libgcc),
        cmocka_unit_test(the_host_unwinds_after_closing_a_library_that_holds_jitscope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
