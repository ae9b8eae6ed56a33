/* The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

enum { CLI_EXIT_USAGE = 2 };

int cli_check(int argc, char **argv);

#endif
