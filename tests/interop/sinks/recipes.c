#include "recipes.h"

#include <stdio.h>
#include <string.h>

const char *test_run_script(const char *commands)
{
    test_write(test_path("script"), commands, strlen(commands));
    const test_result result =
        test_run("ln -sfn '%s/examples' examples\n"
                 "HOME=$PWD DEBUGINFOD_URLS= PATH=\"%s:$PWD:$PATH\" sh -e script 2>&1",
                 TEST_SOURCE_DIR, TEST_BIN_DIR);
    if (result.status) {
        fputs(result.out, stderr);
        fail_with("exit status %d from:\n%s", result.status, commands);
    }
    return result.out;
}

const char *test_run_recipe(const char *heading, unsigned number)
{
    static const char fence[] = "```sh\n";
    const char *at = strstr(test_read(TEST_SOURCE_DIR "/docs/tools.md", NULL),
                            test_format("\n## %s\n", heading));
    for (unsigned i = 0; i <= number; i++) {
        require(at && (at = strstr(at, fence)));
        at += strlen(fence);
    }
    const char *end = strstr(at, "```");
    require(end);
    return test_run_script(test_format("%.*s", (int)(end - at), at));
}
