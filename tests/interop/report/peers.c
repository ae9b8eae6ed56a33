/* The report beside node's own, and on binaries that another toolchain made for other ISAs. */
#include "reading.h"

#include <inttypes.h>
#include <stdlib.h>

static void agrees_with_node(void **state)
{
    const char *node = *state;
    if (test_run("%s --version", node).status)
        skip_because(test_format("%s is not installed", node));
    const test_result result = test_run(
        "%s '" TEST_SOURCE_DIR "/tests/interop/report/compare.js' '" TEST_BIN_DIR "/jitscope'",
        node);
    if (result.status)
        fail_with("%.3000s", result.err);
}

/* Ticks on the first and last bytes of a function, and just past it. */
static reading report_around(const char *library, uint64_t end, uint64_t start, uint64_t size)
{
    return report_of(test_format("%s,/f.so,0x100000,%#" PRIx64 ",0\n"
                                 "tick,%#" PRIx64 ",1,0,0x0,0\n"
                                 "tick,%#" PRIx64 ",1,0,0x0,0\n"
                                 "tick,%#" PRIx64 ",1,0,0x0,0\n",
                                 library, end, start, start + size - 1, start + size),
                     .sysroot = test_folder());
}

/* lld puts code at an address that differs from its file offset, so the two layouts differ too. */
static void foreign_binaries_resolve_unless_rebuilt(void **state)
{
    static const char *const targets[] = {"thumbv7-linux-gnueabihf", "armv7-linux-gnueabihf",
                                          "aarch64-linux-gnu", "i686-linux-gnu"};
    static const char source[] = "static int first(int x) { return x * 3; }\n"
                                 "int second(int x) { return first(x) + 1; }\n";
    static const char ours[] = "jitscope-version,1,0.1.0\nshared-library";
    if (test_run("clang --version && ld.lld --version").status)
        skip_because("clang or lld is not installed");
    test_write(test_path("f.c"), source, strlen(source));
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        const test_result facts =
            test_run("clang --target=%s -fuse-ld=lld -fPIC -shared -nostdlib f.c -o f.so && "
                     "readelf -lW f.so | awk '/LOAD.* R E / { print $2, $3, $6 }' && "
                     "readelf -sW f.so | awk '$8 == \"first\" { print $2, $3 }'",
                     targets[i]);
        uint64_t offset, address, code_size, first, size;
        require(sscanf(facts.out, "%" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNu64,
                       &offset, &address, &code_size, &first, &size) == 5 &&
                offset != address);
        const uint64_t start = 0x100000 + (first & ~UINT64_C(1));
        const uint64_t last = 0x100000 + address + code_size - 1;
        assert_int_equal(
            ticks_in(report_around("shared-library", 0x110000, start - address + offset, size),
                     "C++", "first"),
            2);
        assert_int_equal(ticks_in(report_around(ours, last, start, size), "Native code", "first"),
                         2);

        const reading rebuilt = report_around(ours, last + 4, start, size);
        assert_int_equal(ticks_in(rebuilt, "Shared libraries", "/f.so"), 3);
        assert_contains(rebuilt.notes, "f.so is not the build that ran");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"agrees_with_this_node", agrees_with_node, .initial_state = "node"},
        {"agrees_with_node_18", agrees_with_node,
         .initial_state = "\"$JITSCOPE_TOOLS\"/node18/bin/node"},
        {"agrees_with_node_26", agrees_with_node,
         .initial_state = "\"$JITSCOPE_TOOLS\"/node26/bin/node"},
        cmocka_unit_test(foreign_binaries_resolve_unless_rebuilt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
