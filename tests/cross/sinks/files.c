/* The perf map and the jitdump. */
#include "outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096 };

static jts_runtime *runtime;
static jts_addr base; /* of a page in which each byte is its own offset */

static int clean_up(void **state)
{
    const jts_status status = jts_runtime_destroy(runtime);
    runtime = NULL;
    unlink(test_perfmap_path(getpid()));
    unlink(test_jitdump_path(getpid()));
    return status;
}

static void add(jts_runtime *to, const char *name, jts_addr offset)
{
    assert_ok(jts_code_added(to, &(jts_code){name, base + offset, 16}));
}

static const char *map_line(jts_addr offset, const char *rest)
{
    return test_format("%" PRIx64 " %s\n", base + offset, rest);
}

static const char *map_text(int pid)
{
    const char *text = test_read(test_perfmap_path(pid), NULL);
    if (pid != getpid())
        unlink(test_perfmap_path(pid));
    return text;
}

static const char *dump_text(int pid)
{
    return test_jitdump_text(test_jitdump_path(pid), pid, base);
}

static unsigned mode_of(const char *path)
{
    struct stat about;
    require(!stat(path, &about));
    return about.st_mode & 0777;
}

static void each_call_completes_its_records(void **state)
{
    runtime = test_runtime(NULL);
    add(runtime, "early", 0);
    assert_ok(jts_runtime_enable(runtime, "perfmap,jitdump"));
    assert_ok(jts_sink_start(runtime, JTS_SINK_JITDUMP));
    const jts_code code = test_nested_code(base + 0x20);
    assert_ok(jts_code_added(runtime, &code));
    assert_ok(jts_code_moved(runtime, base + 0x20, base + 4));
    assert_string_equal(map_text(getpid()),
                        test_format("%s%s%s", map_line(0, "10 early"), map_line(0x20, "14 outer"),
                                    map_line(4, "14 outer")));
    assert_ok(jts_sink_stop(runtime, JTS_SINK_JITDUMP));
    add(runtime, "late", 0x80);
    assert_string_equal(dump_text(getpid()),
                        "load 1 0+16 'early' 000f\n"
                        "lines 20=a.js:10 22=a.js:11 24=b.js:20 26=c.js:30 2c=a.js:12 34=a.js:12\n"
                        "load 2 20+20 'outer' 2033\n"
                        "move 2 20>4+20\n");
    require(mode_of(test_perfmap_path(getpid())) == 0600);
    require(mode_of(test_jitdump_path(getpid())) == 0600);
}

static void unwind_data_never_claims_a_neighbours_bytes(void **state)
{
    runtime = test_runtime("jitdump");
    const jts_addr offsets[] = {0x120, 0x100, PAGE - 0x20};
    for (size_t i = 0; i < 3; i++)
        assert_ok(jts_code_added(
            runtime, &(jts_code){"f", base + offsets[i], 16, .frame = &(jts_frame){0}}));
    assert_lines(dump_text(getpid()), "^unwind mapped\n^load 1 120\n^unwind unmapped\n^load 2 100\n"
                                      "^unwind unmapped\n^load 3");
}

static void unwind_data_leaves_another_runtimes_bytes_alone(void **state)
{
    jts_runtime *other = test_runtime("jitdump");
    add(other, "neighbour", 0x120);
    assert_ok(jts_sink_stop(other, JTS_SINK_JITDUMP));
    runtime = test_runtime("jitdump");
    assert_ok(
        jts_code_added(runtime, &(jts_code){"f", base + 0x100, 16, .frame = &(jts_frame){0}}));
    assert_ok(jts_runtime_destroy(other));
    assert_ok(
        jts_code_added(runtime, &(jts_code){"g", base + 0x400, 16, .frame = &(jts_frame){0}}));
    assert_lines(dump_text(getpid()), "^unwind unmapped\n'f'\n^unwind mapped\n'g'");
}

static void any_name_is_one_intact_record(void **state)
{
    static const char name[] = "a\nb\r,\"c\";<i>\x1b \xc3\xa9\xff%s";
    runtime = test_runtime("perfmap,jitdump");
    add(runtime, name, 0);
    add(runtime, "", 0x10);
    assert_string_equal(map_text(getpid()),
                        test_format("%s%s",
                                    map_line(0, "10 a\\x0ab\\x0d,\"c\";<i>\\x1b \xc3\xa9\xff%s"),
                                    map_line(0x10, "10 <anonymous>")));
    assert_string_equal(
        dump_text(getpid()),
        test_format("load 1 0+16 '%s' 000f\nload 2 10+16 '<anonymous>' 101f\n", name));
}

static void unreadable_code_is_written_as_zeros(void **state)
{
    void *page;
    assert_ok(jts_machine_alloc_data(test_machine(), PAGE, &page));
    require(!mprotect(page, PAGE, PROT_NONE));
    runtime = test_runtime("jitdump");
    const jts_code codes[] = {{"a", base, 2}, {"b", (uintptr_t)page, 9}, {"c", base + 2, 2}};
    assert_ok(jts_code_added_batch(runtime, codes, 3));
    assert_ok(jts_code_added(runtime, &codes[1]));
    assert_ok(jts_code_added(runtime, &(jts_code){"d", (uintptr_t)page + 9, 9}));
    assert_lines(dump_text(getpid()), "'a' 0001\n'b' 0000\n'c' 0203\n'b' 0000\n'd' 0000");
}

static void a_large_batch_arrives_whole(void **state)
{
    static jts_code codes[PAGE];
    for (size_t i = 0; i < PAGE; i++)
        codes[i] = (jts_code){test_format("f%zu", i), base + i, 1};
    runtime = test_runtime("perfmap,jitdump");
    assert_ok(jts_code_added_batch(runtime, codes, PAGE));
    assert_int_equal(test_count(map_text(getpid()), "\n"), PAGE);
    assert_int_equal(test_count(dump_text(getpid()), "\n"), PAGE);
    assert_contains(dump_text(getpid()), "load 1000 fff+1 'f4095' ffff\n");
}

static void runtimes_share_files_and_a_later_one_appends(void **state)
{
    runtime = test_runtime("perfmap,jitdump");
    jts_runtime *other = test_runtime("perfmap,jitdump");
    add(runtime, "a", 0);
    add(other, "b", 0x10);
    assert_ok(jts_runtime_destroy(other));
    assert_ok(jts_runtime_destroy(runtime));
    runtime = test_runtime("perfmap,jitdump");
    add(runtime, "c", 0x20);
    assert_lines(map_text(getpid()), " a  $\n b  $\n c  $");
    assert_string_equal(dump_text(getpid()), "load 1 0+16 'a' 000f\n"
                                             "load 100000000001 10+16 'b' 101f\n"
                                             "load 200000000001 20+16 'c' 202f\n");
}

static void start_beside_another_jit(void)
{
    test_write(test_perfmap_path(getpid()), "1 1 theirs\n", 11);
    test_write(test_jitdump_path(getpid()), "theirs", 6);
    runtime = test_runtime("perfmap,jitdump");
    add(runtime, "ours", 0);
}

static void files_of_another_jit_are_not_overwritten(void **state)
{
    const int child = test_in_child(start_beside_another_jit, 0);
    assert_lines(map_text(child), "^1 1 theirs$\n ours$");
    assert_string_equal(test_read(test_jitdump_path(child), NULL), "theirs");
    const char *found = test_run("printf %%s jitscope-%d-*/jit-%d.dump", child, child).out;
    assert_contains(test_jitdump_text(test_path(found), child, base),
                    "load 100000000001 0+16 'ours'");
}

static void start_over_an_old_map(void)
{
    const struct timespec long_ago[] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    test_write(test_perfmap_path(getpid()), "1 1 stale\n", 10);
    require(!utimensat(AT_FDCWD, test_perfmap_path(getpid()), long_ago, 0));
    runtime = test_runtime("perfmap");
    add(runtime, "fresh", 0);
}

static void the_map_of_an_earlier_process_is_replaced(void **state)
{
    if (test_is_under_qemu())
        skip_because("qemu does not give a process its true start time");
    assert_string_equal(map_text(test_in_child(start_over_an_old_map, 0)), map_line(0, "10 fresh"));
}

static void links_are_never_followed(void **state)
{
    const char *target = test_path("target");
    const char *map = test_perfmap_path(getpid());
    test_write(target, "kept", 4);
    runtime = test_runtime(NULL);
    add(runtime, "f", 0);
    require(!symlink(target, map));
    assert_fails(jts_sink_start(runtime, JTS_SINK_PERFMAP), JTS_ERR_SYSTEM, "symlink");
    require(!unlink(map) && !link(target, map));
    assert_fails(jts_sink_start(runtime, JTS_SINK_PERFMAP), JTS_ERR_SYSTEM, "is a link");
    assert_ok(jts_sink_start(runtime, JTS_SINK_JITDUMP));
    assert_ok(jts_sink_stop(runtime, JTS_SINK_JITDUMP));
    require(!unlink(test_jitdump_path(getpid())) && !symlink(target, test_jitdump_path(getpid())));
    assert_ok(jts_sink_start(runtime, JTS_SINK_JITDUMP));
    assert_string_equal(test_read(target, NULL), "kept");
}

static void add_and_be_killed(void)
{
    add(runtime, "child", 0x10);
    raise(SIGKILL);
}

static void a_killed_child_leaves_its_own_files_with_inherited_code(void **state)
{
    runtime = test_runtime("perfmap,jitdump");
    add(runtime, "inherited", 0);
    const int child = test_in_child(add_and_be_killed, 128 + SIGKILL);
    add(runtime, "parent", 0x20);
    assert_string_equal(map_text(child), test_format("%s%s", map_line(0, "10 inherited"),
                                                     map_line(0x10, "10 child")));
    assert_string_equal(dump_text(child),
                        "load 1 0+16 'inherited' 000f\nload 2 10+16 'child' 101f\n");
    assert_string_equal(dump_text(getpid()),
                        "load 1 0+16 'inherited' 000f\nload 2 20+16 'parent' 202f\n");
    assert_int_equal(test_count(map_text(getpid()), "\n"), 2);
}

static void run_out_of_room(void)
{
    runtime = test_runtime("jitdump");
    require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, 300}));
    assert_ok(jts_sink_start(runtime, JTS_SINK_PERFMAP));
    for (jts_addr i = 0; i < 40; i++)
        add(runtime, "function", i * 16);
    assert_fails(jts_sink_stop(runtime, JTS_SINK_PERFMAP), JTS_ERR_SYSTEM, "perfmap sink lost");
    assert_fails(jts_runtime_destroy(runtime), JTS_ERR_SYSTEM, "lost 37 code events: File too");
}

static void a_full_file_keeps_whole_records_and_reports_the_loss(void **state)
{
    const int child = test_in_child(run_out_of_room, 0);
    const char *map = map_text(child);
    assert_int_equal(test_count(dump_text(child), "'function'"), 3);
    assert_int_equal(strlen(map), test_count(map, "\n") * strlen(map_line(0, "10 function")));
    require(strlen(map) > 250);
}

static void lower_the_limit_later(void)
{
    runtime = test_runtime("perfmap,jitdump");
    for (jts_addr i = 0; i < 20; i++)
        add(runtime, "before", 0);
    require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}));
    require(!usleep(30000));
    add(runtime, "after", 0x10);
    assert_fails(jts_runtime_destroy(runtime), JTS_ERR_SYSTEM, "lost 1 code events: File too");
}

static void a_size_limit_set_later_does_not_end_the_host(void **state)
{
    assert_int_equal(test_count(map_text(test_in_child(lower_the_limit_later, 0)), "\n"), 20);
}

static void reuse_the_sinks_descriptors(void)
{
    const int own = open(test_path("own"), O_WRONLY | O_CREAT, 0600);
    const int first = dup(own);
    const int second = dup(own);
    require(!close(first) && !close(second));
    runtime = test_runtime("perfmap,jitdump");
    require(dup2(own, first) == first && dup2(own, second) == second);
    add(runtime, "function", 0);
    assert_fails(jts_runtime_destroy(runtime), JTS_ERR_SYSTEM, "lost 1 code events: Bad file");
    require(write(first, "a", 1) == 1 && write(second, "b", 1) == 1);
}

static void a_descriptor_that_the_host_has_reused_is_left_alone(void **state)
{
    assert_string_equal(map_text(test_in_child(reuse_the_sinks_descriptors, 0)), "");
    assert_string_equal(test_read(test_path("own"), NULL), "ab");
}

static void code_that_stays_where_it_was_returns_to_gdb(void **state)
{
    runtime = test_runtime("gdb");
    add(runtime, "pinned", 0);
    assert_ok(jts_code_will_move(runtime, base));
    assert_int_equal(test_gdb_mentions("pinned"), 0);
    for (int twice = 0; twice < 2; twice++) {
        assert_ok(jts_code_moved(runtime, base, base));
        assert_int_equal(test_gdb_mentions("pinned"), 1);
    }
}

int main(void)
{
    uint8_t *page;
    assert_ok(jts_machine_alloc_data(test_machine(), PAGE, (void **)&page));
    for (size_t i = 0; i < PAGE; i++)
        page[i] = (uint8_t)i;
    base = (uintptr_t)page;
    unlink(test_perfmap_path(getpid()));

#define CLEANING_UP(test) cmocka_unit_test_teardown(test, clean_up)
    const struct CMUnitTest tests[] = {
        CLEANING_UP(each_call_completes_its_records),
        CLEANING_UP(unwind_data_never_claims_a_neighbours_bytes),
        CLEANING_UP(unwind_data_leaves_another_runtimes_bytes_alone),
        CLEANING_UP(a_size_limit_set_later_does_not_end_the_host),
        CLEANING_UP(a_descriptor_that_the_host_has_reused_is_left_alone),
        CLEANING_UP(code_that_stays_where_it_was_returns_to_gdb),
        CLEANING_UP(any_name_is_one_intact_record),
        CLEANING_UP(unreadable_code_is_written_as_zeros),
        CLEANING_UP(a_large_batch_arrives_whole),
        CLEANING_UP(runtimes_share_files_and_a_later_one_appends),
        CLEANING_UP(files_of_another_jit_are_not_overwritten),
        CLEANING_UP(the_map_of_an_earlier_process_is_replaced),
        CLEANING_UP(a_killed_child_leaves_its_own_files_with_inherited_code),
        CLEANING_UP(a_full_file_keeps_whole_records_and_reports_the_loss),
        CLEANING_UP(links_are_never_followed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
