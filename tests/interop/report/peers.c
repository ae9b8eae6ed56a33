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

/* lld puts code at an address that differs from its file offset. */
static void foreign_binaries_resolve(void **state)
{
    static const char *const targets[] = {"thumbv7-linux-gnueabihf", "armv7-linux-gnueabihf",
                                          "aarch64-linux-gnu", "i686-linux-gnu"};
    static const char source[] = "static int first(int x) { return x * 3; }\n"
                                 "int second(int x) { return first(x) + 1; }\n";
    if (test_run("clang --version && ld.lld --version").status)
        skip_because("clang or lld is not installed");
    test_write(test_path("f.c"), source, strlen(source));
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        const test_result facts =
            test_run("clang --target=%s -fuse-ld=lld -fPIC -shared -nostdlib f.c -o f.so && "
                     "readelf -lW f.so | awk '/LOAD.* R E / { print $2, $3 }' && "
                     "readelf -sW f.so | awk '$8 == \"first\" { print $2, $3 }'",
                     targets[i]);
        uint64_t offset, address, first, size;
        require(sscanf(facts.out, "%" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNu64, &offset, &address,
                       &first, &size) == 4);
        const uint64_t start = 0x100000 + (first & ~UINT64_C(1)) - address + offset;
        const reading report = report_of(
            test_format("shared-library,/f.so,0x100000,0x110000,0\ntick,%#" PRIx64 ",1,0,0x0,0\n"
                        "tick,%#" PRIx64 ",1,0,0x0,0\ntick,%#" PRIx64 ",1,0,0x0,0\n",
                        start, start + size - 1, start + size),
            .sysroot = test_folder());
        assert_int_equal(ticks_in(report, "C++", "first"), 2);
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
        cmocka_unit_test(foreign_binaries_resolve),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
