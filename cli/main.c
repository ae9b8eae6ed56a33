#include "commands.h"

#include <jitscope/base.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: jitscope COMMAND [ARGUMENT...]\n"
    "\n"
    "  report   print or export the profile in a tick log or a call trace\n"
    "  check    prove that a back end keeps the stack, registers and return addresses\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "'jitscope COMMAND --help' lists a command's flags.\n";

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs(usage, stderr);
        return CLI_EXIT_USAGE;
    }
    const char *command = argv[1];
    if (!strcmp(command, "check")) {
#if CLI_HAS_CHECK
        return cli_check(argc - 1, argv + 1);
#else
        fputs("jitscope: this build has no 'check'; configure with -DJITSCOPE_CHECK=ON\n", stderr);
        return EXIT_FAILURE;
#endif
    }
    if (!strcmp(command, "--help") || !strcmp(command, "-h") || !strcmp(command, "help")) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(command, "--version")) {
        puts("jitscope " JTS_VERSION);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "jitscope: unknown command '%s'; the commands are 'report' and 'check'\n",
            command);
    return CLI_EXIT_USAGE;
}
