#include "outputs.h"

#include "base/reader.h"
#include "base/writer.h"
#include "os/system.h"

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern struct {
    uint32_t version, action;
    jts_gdb_entry *relevant, *first;
} __jit_debug_descriptor;

jts_code test_nested_code(jts_addr address)
{
    static const jts_line lines[] = {{0, 10}, {2, 9}, {2, 11}, {4, 20}, {6, 30}, {12, 12}, {20, 1}};
    static const jts_inlined inlined[] = {{6, 6, "inner", "c.js", 29, 21},
                                          {4, 8, "middle", "b.js", 19, 11}};
    return (jts_code){.name = "outer",
                      .address = address,
                      .size = 20,
                      .file = "a.js",
                      .line = 8,
                      .lines = lines,
                      .line_count = JTS_COUNT(lines),
                      .inlined = inlined,
                      .inlined_count = JTS_COUNT(inlined)};
}

const char *test_perfmap_path(int pid)
{
    return test_format("/tmp/perf-%d.map", pid);
}

const char *test_jitdump_path(int pid)
{
    return test_path(test_format("jit-%d.dump", pid));
}

static const char *get_string(jts_reader *in)
{
    const char *text = (const char *)in->at;
    jts_get(in, strnlen(text, (size_t)(in->end - in->at)) + 1);
    return text;
}

static void describe_load(jts_writer *out, jts_reader *in, bool moved, int pid, jts_addr base)
{
    require(jts_get_int(in, 4) == (uint64_t)pid && jts_get_int(in, 4) != 0);
    const uint64_t vma = jts_get_int(in, 8);
    const uint64_t from = moved ? jts_get_int(in, 8) : 0;
    require(jts_get_int(in, 8) == vma);
    const uint64_t size = jts_get_int(in, 8);
    jts_put_format(out, "%s %" PRIx64 " ", moved ? "move" : "load", jts_get_int(in, 8));
    if (moved)
        jts_put_format(out, "%" PRIx64 ">", from - base);
    jts_put_format(out, "%" PRIx64 "+%" PRIu64, vma - base, size);
    if (moved)
        return;
    const char *name = get_string(in);
    const uint8_t *code = jts_get(in, size);
    require(code);
    jts_put_format(out, " '%s' %02x%02x", name, code[0], code[size - 1]);
}

static void describe_lines(jts_writer *out, jts_reader *in, jts_addr base)
{
    jts_put_text(out, "lines");
    jts_get_int(in, 8);
    for (uint64_t left = jts_get_int(in, 8); left && !in->overrun; left--) {
        const uint64_t address = jts_get_int(in, 8);
        const uint64_t line = jts_get_int(in, 8);
        jts_put_format(out, " %" PRIx64 "=%s:%" PRIu64, address - base, get_string(in), line);
    }
}

static void describe_unwind(jts_writer *out, jts_reader *in)
{
    const uint64_t size = jts_get_int(in, 8);
    require(jts_get_int(in, 8) <= size);
    jts_put_text(out, jts_get_int(in, 8) ? "unwind mapped" : "unwind unmapped");
    jts_get(in, size);
}

const char *test_jitdump_text(const char *path, int pid, jts_addr base)
{
    size_t size;
    const char *bytes = test_read(path, &size);
    jts_reader file = jts_reader_over(bytes, size);
    const uint32_t machine = jts_isa_describe(jts_machine_isa(test_machine()))->elf_machine;
    const uint32_t header[] = {0x4a695444, 1, 40, machine, 0, (uint32_t)pid};
    require(jts_get(&file, 40));
    assert_memory_equal(bytes, header, sizeof header);

    jts_writer out = {0};
    while (file.at < file.end) {
        const uint64_t type = jts_get_int(&file, 4);
        const uint64_t rest = jts_get_int(&file, 4) - 8;
        const uint8_t *record = jts_get(&file, rest);
        require(record);
        jts_reader in = jts_reader_over(record, (size_t)rest);
        assert_in_range(jts_os_now_ns() - jts_get_int(&in, 8), 0, UINT64_C(300000000000));
        if (type <= 1)
            describe_load(&out, &in, type, pid, base);
        else if (type == 2)
            describe_lines(&out, &in, base);
        else if (type == 4)
            describe_unwind(&out, &in);
        require(!in.overrun && in.at == in.end);
        jts_put_text(&out, "\n");
    }
    jts_put_int(&out, 0, 1);
    const char *text = test_format("%s", (const char *)out.bytes);
    jts_writer_free(&out);
    return text;
}

const jts_gdb_entry *test_gdb_entries(size_t *count)
{
    const jts_gdb_entry *previous = NULL;
    *count = 0;
    for (const jts_gdb_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        require(entry->previous == previous);
        previous = entry;
        ++*count;
    }
    return __jit_debug_descriptor.first;
}

size_t test_gdb_mentions(const char *name)
{
    size_t count;
    size_t mentions = 0;
    for (const jts_gdb_entry *entry = test_gdb_entries(&count); entry; entry = entry->next)
        mentions += memmem(entry->bytes, (size_t)entry->size, name, strlen(name) + 1) != NULL;
    return mentions;
}

size_t test_count(const char *text, const char *part)
{
    size_t count = 0;
    for (const size_t size = strlen(part); *text; text++)
        count += *text == *part && strncmp(text, part, size) == 0;
    return count;
}

void test_use_recorder(void)
{
    setenv(sizeof(void *) == 8 ? "INTEL_JIT_PROFILER64" : "INTEL_JIT_PROFILER32", TEST_RECORDER, 1);
    setenv("RECORDING", test_path("recording"), 1);
    unlink(test_path("recording"));
}

int test_in_child(void (*work)(void), int expected_status)
{
    test_folder();
    fflush(NULL);
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        work();
        exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    assert_int_equal(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                     expected_status);
    return child;
}

void test_lines(const char *text, const char *patterns, const char *file, int line)
{
    const char *rest = text;
    while (*patterns) {
        const int length = (int)strcspn(patterns, "\n");
        const char *pattern = test_format("%.*s", length, patterns);
        regex_t expression;
        regmatch_t match;
        require(!regcomp(&expression, pattern, REG_EXTENDED | REG_NEWLINE));
        const bool found = !regexec(&expression, rest, 1, &match, 0);
        regfree(&expression);
        if (!found) {
            fputs(text, stderr); /* too long for cmocka */
            test_fail(file, line, "no later line above matches /%s/", pattern);
        }
        rest += match.rm_eo;
        rest += strcspn(rest, "\n");
        patterns += length + (patterns[length] != '\0');
    }
}
