/* What every test includes. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <jitscope/jitscope.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

/* Prints the cause and fails the test. */
__attribute__((noreturn, format(printf, 3, 4))) void test_fail(const char *file, int line,
                                                               const char *format, ...);
#define fail_with(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)

/* Unlike cmocka's assertions, these two tell the analyser that a failure does not return. */
#define require(condition) ((condition) ? (void)0 : fail_with("not true: %s", #condition))
#define assert_ok(call)                                                                            \
    ((call) == JTS_OK ? (void)0 : fail_with("%s: %s", #call, jts_error_message()))

#define assert_contains(text, part) test_contains(text, part, __FILE__, __LINE__)
void test_contains(const char *text, const char *part, const char *file, int line);

/* The call fails with `status`, and its message holds `part`. */
#define assert_fails(call, status, part)                                                           \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        assert_contains(jts_error_message(), part);                                                \
    } while (0)

#define skip_because(reason)                                                                       \
    do {                                                                                           \
        print_message("skipped: %s\n", reason);                                                    \
        skip();                                                                                    \
        return;                                                                                    \
    } while (0)

/* The simulated guest that TEST_GUEST names, or else this process. */
jts_machine *test_machine(void);
bool test_is_simulated(void);
bool test_is_under_qemu(void);

/* On test_machine(), with its files in test_folder(), and deaf to the environment. */
jts_runtime *test_runtime(const char *features);

/* Copies code to test_machine(). */
jts_addr test_load(const void *bytes, size_t size);

/* A folder of this program's own, which goes when the program ends, and a name inside it. */
const char *test_folder(void);
const char *test_path(const char *name);

/* Text that lives until the program ends. */
const char *test_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *test_read(const char *path, size_t *size);
void test_write(const char *path, const void *bytes, size_t size);

typedef struct test_result {
    int status; /* the exit status, or 128 + a signal */
    const char *out;
    const char *err;
} test_result;

/* Runs a shell command in test_folder(). TEST_PROGRAM("tinyvm") starts one of ours, on any preset.
 */
test_result test_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define TEST_PROGRAM(name) TEST_EMULATOR " '" TEST_BIN_DIR "/" name "'"

/* The next number from a seed. */
uint64_t test_random(uint64_t *state);

#ifdef __cplusplus
}
#endif

#endif
