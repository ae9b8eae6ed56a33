/* Reads what the sinks put out. */
#ifndef TEST_SINK_OUTPUTS_H
#define TEST_SINK_OUTPUTS_H

#include "support.h"

#include "sink/gdb_list.h"

/* "outer" of 20 bytes at `address`, with "middle" inlined in it and "inner" in that. */
jts_code test_nested_code(jts_addr address);

const char *test_perfmap_path(int pid);
const char *test_jitdump_path(int pid);

/* A line for each record, with addresses in hex from `base`. A torn record fails the test.
 *   load INDEX ADDRESS+SIZE 'NAME' FIRST-AND-LAST-BYTE     lines ADDRESS=FILE:LINE...
 *   move INDEX FROM>TO+SIZE                                unwind mapped, or unwind unmapped */
const char *test_jitdump_text(const char *path, int pid, jts_addr base);

/* The first entry of GDB's list, whose links are checked. */
const jts_gdb_entry *test_gdb_entries(size_t *count);

/* How many of GDB's objects hold the name. */
size_t test_gdb_mentions(const char *name);

size_t test_count(const char *text, const char *part);

/* Names the recorder to this process and its children. It writes to test_path("recording"). */
void test_use_recorder(void);

/* Runs `work` in a child that then exits, and returns its id. */
int test_in_child(void (*work)(void), int expected_status);

/* Each line of `patterns`, which are extended regular expressions, matches a later line of `text`
 * than the one before. */
#define assert_lines(text, patterns) test_lines(text, patterns, __FILE__, __LINE__)
void test_lines(const char *text, const char *patterns, const char *file, int line);

/* GDB commands for the programs that tests debug, and the lines that they should lead to. */
#define TEST_TINYVM_PROGRAM                                                                        \
    "fn inner(n) {\n return n + collect();\n}\n"                                                   \
    "fn leaf(n) {\n return n + 1;\n}\n"                                                            \
    "fn outer(n) {\n let m = inner(n);\n return leaf(m) + 1;\n}\n"                                 \
    "fn main() {\n print(apply(outer, 5));\n}\n"
#define TEST_TINYVM_BACKTRACE                                                                      \
    "^#0 .*leaf \\(\\) at .*calls.tiny:[45]$\n^#1 .* outer \\(\\) at .*calls.tiny:9$\n"            \
    " builtin_apply \\(\n main \\(\\) at .*calls.tiny:12$\n main \\(.*main.c:"
#define TEST_DEBUGGEE_BACKTRACE                                                                    \
    "^#0 .*arrive \\(\n^#1 .* inner \\(\\) at c.js:31$\n^#2 .*middle \\(\\) at b.js:21$\n"         \
    "^#3 .*outer \\(\\) at a.js:11$\n^#4 .* caller \\(\\) at a.js:2$\n main \\(.*debuggee.c:"

#endif
