/* Each way to get jitscope gives a program, outside the checkout, that profiles generated code. */
#include "support.h"

#include <stdlib.h>

#define PACKAGE                                                                                    \
    "export LD_LIBRARY_PATH=$PWD/root/usr/lib PKG_CONFIG_PATH=$PWD/root/usr/lib/pkgconfig;"

static const char *shell(const char *command)
{
    const test_result result = test_run("set -e; %s", command);
    if (result.status)
        fail_with("%s\n%s%s", command, result.out, result.err);
    return result.out;
}

static int unpack(void **state)
{
    (void)state;
    shell("cpack --config '" BUILD_DIR
          "/CPackConfig.cmake' -B \"$PWD/deb\"; dpkg-deb -x deb/*.deb root;"
          "cpack --config '" BUILD_DIR
          "/CPackSourceConfig.cmake' -B \"$PWD/tar\"; tar xzf tar/*.tar.gz;"
          "mv jitscope-" JTS_VERSION " source; cp -r source/tests/interop/install/consumer .");
    return 0;
}

static void assert_profiles(const char *program)
{
    assert_contains(
        shell(test_format(
            PACKAGE "rm -f *.log; JITSCOPE=prof %s; root/usr/bin/jitscope report *.log", program)),
        "%  count_down");
}

static void find_package_gives_the_shared_and_the_static_library(void **state)
{
    (void)state;
    shell("cmake -S consumer -B found -G Ninja -DCMAKE_PREFIX_PATH=$PWD/root/usr; cmake --build "
          "found");
    assert_contains(shell("readelf -d found/consumer"), "[libjitscope.so.0.1]");
    assert_profiles("found/consumer");
    assert_profiles("found/consumer-static");
}

static void pkg_config_links_each_library(void **state)
{
    (void)state;
    shell(PACKAGE "cc consumer/main.c -o linked -Wl,--no-as-needed"
                  " $(pkg-config --cflags --libs jitscope-report jitscope-elf jitscope-sim "
                  "jitscope-check-sim)");
    assert_profiles("./linked");
    shell(PACKAGE
          "cc consumer/main.c -o whole -Wl,--whole-archive root/usr/lib/*.a "
          "-Wl,--no-whole-archive -Wl,--as-needed"
          " $(pkg-config --static --cflags --libs jitscope-report jitscope-elf jitscope-sim "
          "jitscope-check-sim | sed 's/-ljitscope[a-z-]*//g')");
    assert_profiles("./whole");
}

static void fetch_content_needs_no_other_library(void **state)
{
    (void)state;
    shell("cd source; git init -qb main; git add -A; git -c user.name=test -c "
          "user.email=test@example.invalid commit -qm source");
    shell("cmake -S consumer -B fetched -G Ninja -DFROM_GIT=file://$PWD/source "
          "-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON;"
          "cmake --build fetched");
    assert_profiles("fetched/consumer");
}

static void the_generated_pair_builds_alone(void **state)
{
    (void)state;
    shell("cmake -D OUTPUT=pair -P source/cmake/Amalgamate.cmake;"
          "cc -std=c11 -Wall -Wextra -Werror -DFROM_PAIR -Ipair consumer/main.c pair/jitscope.c "
          "-pthread -o vendored");
    assert_profiles("./vendored");
}

static void each_header_compiles_alone_as_c_and_cpp(void **state)
{
    (void)state;
    shell("flags='-fsyntax-only -Wall -Wextra -Wpedantic -Wconversion -Werror -Iroot/usr/include';"
          "cc -std=c11 $flags -x c root/usr/include/jitscope/*.h; c++ -std=c++17 $flags -x c++ "
          "root/usr/include/jitscope/*.h");
}

static void only_our_prefix_and_gdbs_two_names_are_exported(void **state)
{
    (void)state;
    shell("nm -D --defined-only root/usr/lib/*.so | awk 'NF == 3 && $2 != \"A\" { print $3 }' | "
          "sed 's/@.*//' | sort >exported");
    assert_string_equal(shell("grep -v ^jts_ exported"),
                        "__jit_debug_descriptor\n__jit_debug_register_code\n");
    assert_string_equal(shell("cat root/usr/include/jitscope/*.h | tr '\\n' ' ' | grep -oE "
                              "'JTS_API [^(;#]*[ *]jts_\\w+\\(' |"
                              "sed -E 's/.*(jts_\\w+)\\($/\\1/' | sort | comm -23 - exported"),
                        "");
}

static void the_package_has_the_man_page_and_its_dependencies(void **state)
{
    (void)state;
    assert_contains(shell("cat root/usr/share/man/man1/jitscope.1"), ".TH");
    assert_contains(shell("dpkg-deb -f deb/*.deb Depends"), "libdw1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(find_package_gives_the_shared_and_the_static_library),
        cmocka_unit_test(pkg_config_links_each_library),
        cmocka_unit_test(fetch_content_needs_no_other_library),
        cmocka_unit_test(the_generated_pair_builds_alone),
        cmocka_unit_test(each_header_compiles_alone_as_c_and_cpp),
        cmocka_unit_test(only_our_prefix_and_gdbs_two_names_are_exported),
        cmocka_unit_test(the_package_has_the_man_page_and_its_dependencies),
    };
    return cmocka_run_group_tests(tests, unpack, NULL);
}
