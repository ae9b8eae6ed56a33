/* The docs' code compiles, and what they point at exists. */
#include "support.h"

#include <glob.h>
#include <libgen.h>
#include <unistd.h>

#include <stdlib.h>
#include <string.h>

static glob_t pages;

static int find_pages(void **state)
{
    (void)state;
    return glob(TEST_SOURCE_DIR "/{.,docs,bench/*,examples/*}/*.md", GLOB_BRACE, NULL, &pages);
}

static int forget_pages(void **state)
{
    (void)state;
    globfree(&pages);
    return 0;
}

static void each_block_of_c_compiles(void **state)
{
    (void)state;
    unsigned blocks = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        for (const char *at = test_read(pages.gl_pathv[i], NULL); (at = strstr(at, "\n```c\n"));
             blocks++) {
            at += strlen("\n```c\n");
            const char *end = strstr(at, "\n```");
            require(end);
            test_write(test_path("block.c"), at, (size_t)(end - at));
            const test_result result = test_run(
                COMPILER " -fsyntax-only -Wall -Werror -Wno-unused-function -I'" TEST_SOURCE_DIR
                         "/include'"
                         " -include jitscope/jitscope.h -include stdio.h -include stdlib.h "
                         "-include string.h block.c");
            if (result.status)
                fail_with("%s:\n%s", pages.gl_pathv[i], result.err);
        }
    }
    assert_in_range(blocks, 10, 1000);
}

static void each_link_leads_to_a_file(void **state)
{
    (void)state;
    unsigned links = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        const char *folder = dirname((char *)test_format("%s", pages.gl_pathv[i]));
        for (const char *at = test_read(pages.gl_pathv[i], NULL); (at = strstr(at, "]("));
             links++) {
            at += 2;
            const char *path = test_format("%s/%.*s", folder, (int)strcspn(at, ")#"), at);
            if (!strstr(path, "://") && access(path, F_OK) != 0)
                fail_with("%s links to %s", pages.gl_pathv[i], path);
        }
    }
    assert_in_range(links, 10, 1000);
}

static void each_name_is_in_a_public_header_or_the_source(void **state)
{
    (void)state;
    const test_result result = test_run(
        "top='" TEST_SOURCE_DIR
        "'; names() { grep -rohE '\\b(jts|JTS)_[A-Za-z0-9_]*[A-Za-z0-9]\\b' \"$@\" | sort -u; };"
        "(cd \"$top\"; names include lib arch sim cmake tests/CMakeLists.txt) >known;"
        "(cd \"$top\"; names README.md docs/*.md) | comm -23 - known");
    assert_string_equal(result.err, "");
    assert_string_equal(result.out, "");
}

static void the_architecture_page_lists_each_folder(void **state)
{
    (void)state;
    const char *page = test_read(TEST_SOURCE_DIR "/docs/architecture.md", NULL);
    char *folders = (char *)test_run("cd '" TEST_SOURCE_DIR "' && ls -d lib/*/ examples/*/").out;
    for (char *folder = strtok(folders, "\n"); folder; folder = strtok(NULL, "\n"))
        assert_contains(page, folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_block_of_c_compiles),
        cmocka_unit_test(each_link_leads_to_a_file),
        cmocka_unit_test(each_name_is_in_a_public_header_or_the_source),
        cmocka_unit_test(the_architecture_page_lists_each_folder),
    };
    return cmocka_run_group_tests(tests, find_pages, forget_pages);
}
