/* The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

enum { CLI_EXIT_USAGE = 2 };

int cli_check(int argc, char **argv);
int cli_report(int argc, char **argv);

/* Prints "jitscope: " and one line on standard error, with '?' for each control character. */
void cli_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints on standard output, and returns the exit status. */
int cli_print(const char *text);

#endif
