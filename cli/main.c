#include "commands.h"

#include <jitscope/base.h>

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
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

void cli_complain(const char *format, ...)
{
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    fprintf(stderr, "jitscope: %s\n", line);
}

int cli_print(const char *text)
{
    if (fputs(text, stdout) != EOF && fflush(stdout) == 0)
        return EXIT_SUCCESS;
    cli_complain("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs(usage, stderr);
        return CLI_EXIT_USAGE;
    }
    const char *command = argv[1];
    if (!strcmp(command, "report"))
        return cli_report(argc - 1, argv + 1);
    if (!strcmp(command, "check")) {
#if CLI_HAS_CHECK
        return cli_check(argc - 1, argv + 1);
#else
        cli_complain("this build has no 'check'; configure it with -DJITSCOPE_CHECK=ON");
        return EXIT_FAILURE;
#endif
    }
    if (!strcmp(command, "--help") || !strcmp(command, "-h") || !strcmp(command, "help"))
        return cli_print(usage);
    if (!strcmp(command, "--version"))
        return cli_print("jitscope " JTS_VERSION "\n");
    cli_complain("unknown command '%s'; the commands are 'report' and 'check'", command);
    return CLI_EXIT_USAGE;
}
