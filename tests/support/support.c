#include "support.h"

#include "base/array.h"
#include "base/writer.h"

#include <jitscope/sim.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static JTS_ARRAY(void *) kept;
static char folder[] = "/tmp/jitscope-test-XXXXXX";
static pid_t folder_owner;

void test_fail(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

void test_contains(const char *text, const char *part, const char *file, int line)
{
    if (!strstr(text, part))
        test_fail(file, line, "expected \"%s\" in:\n%s", part, text);
}

bool test_is_simulated(void)
{
    return getenv("TEST_GUEST") != NULL;
}

bool test_is_under_qemu(void)
{
    return TEST_EMULATOR[0] != '\0';
}

jts_machine *test_machine(void)
{
    if (!test_is_simulated())
        return jts_machine_native();
    static jts_machine *sim;
#if TEST_HAS_SIM
    jts_isa isa;
    assert_ok(jts_isa_parse(getenv("TEST_GUEST"), &isa));
    if (!sim)
        assert_ok(jts_sim_create(isa, NULL, &sim));
#endif
    require(sim);
    return sim;
}

jts_runtime *test_runtime(const char *features)
{
    const jts_runtime_options options = {.machine = test_machine(),
                                         .features = features,
                                         .directory = test_folder(),
                                         .ignore_environment = true};
    jts_runtime *runtime;
    assert_ok(jts_runtime_create(&options, &runtime));
    return runtime;
}

jts_addr test_load(const void *bytes, size_t size)
{
    jts_addr address;
    assert_ok(jts_machine_alloc_code(test_machine(), size, &address));
    assert_ok(jts_machine_write_code(test_machine(), address, bytes, size));
    return address;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    if (getpid() == folder_owner)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_folder(void)
{
    if (!folder_owner) {
        require(mkdtemp(folder));
        folder_owner = getpid();
        atexit(remove_folder);
    }
    return folder;
}

const char *test_path(const char *name)
{
    return test_format("%s/%s", test_folder(), name);
}

static const char *keep(void *text)
{
    require(JTS_ARRAY_PUSH(&kept, text));
    return text;
}

static const char *format_list(const char *format, va_list args)
{
    char *text;
    require(vasprintf(&text, format, args) >= 0);
    return keep(text);
}

const char *test_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = format_list(format, args);
    va_end(args);
    return text;
}

const char *test_read(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_with("cannot open %s", path);
    jts_writer text = {0};
    char block[4096];
    for (size_t count; (count = fread(block, 1, sizeof block, file));)
        jts_put(&text, block, count);
    fclose(file);
    if (size)
        *size = text.size;
    jts_put_string(&text, "");
    assert_ok(jts_writer_finish(&text));
    return keep(text.bytes);
}

void test_write(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    require(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

test_result test_run(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *command = format_list(format, args);
    va_end(args);
    const int status =
        system(test_format("cd %s && (%s\n) </dev/null >.out 2>.err", test_folder(), command));
    return (test_result){.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                         .out = test_read(test_path(".out"), NULL),
                         .err = test_read(test_path(".err"), NULL)};
}

uint64_t test_random(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}
