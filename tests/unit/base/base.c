#include "support.h"

#include "base/error.h"
#include "base/map.h"
#include "base/reader.h"
#include "base/writer.h"
#include "os/file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void the_map_agrees_with_an_array(void **state)
{
    (void)state;
    uint64_t expected[300] = {0};
    uint64_t seed = 5;
    jts_map map = {0};
    for (unsigned round = 1; round < 50000; round++) {
        const uint64_t key = test_random(&seed) % JTS_COUNT(expected);
        assert_int_equal(jts_map_get(&map, key << 32), expected[key]);
        if (test_random(&seed) % 2) {
            require(jts_map_put(&map, key << 32, round));
            expected[key] = round;
        } else {
            assert_int_equal(jts_map_remove(&map, key << 32), expected[key]);
            expected[key] = 0;
        }
    }
    assert_in_range(map.capacity, 256, 512);
    jts_map_free(&map);
}

static void leb_numbers_match_the_dwarf_standard_and_round_trip(void **state)
{
    (void)state;
    jts_writer out = {0};
    jts_put_uleb(&out, 12857);
    jts_put_sleb(&out, -129);
    jts_put_sleb(&out, 127);
    assert_memory_equal(out.bytes, "\xb9\x64\xff\x7e\xff\x00", 6);
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        const int64_t value = (int64_t)test_random(&seed) >> round % 64;
        out.size = 0;
        jts_put_uleb(&out, (uint64_t)value);
        jts_put_sleb(&out, value);
        jts_reader in = jts_reader_over(out.bytes, out.size);
        assert_int_equal(jts_get_uleb(&in), value);
        assert_int_equal(jts_get_sleb(&in), value);
        assert_false(in.overrun);
        assert_int_equal(jts_get_int(&in, 1), 0);
        assert_true(in.overrun);
    }
    jts_writer_free(&out);
}

static void a_full_writer_keeps_its_error_and_writes_no_more(void **state)
{
    (void)state;
    char buffer[6] = "-----";
    jts_writer out = jts_writer_over(buffer, 4);
    jts_put_text(&out, "abc");
    assert_ok(jts_writer_finish(&out));
    jts_put_text(&out, "de");
    jts_put_text(&out, "f");
    assert_fails(jts_writer_finish(&out), JTS_ERR_TOO_SMALL, "too small");
    assert_string_equal(buffer, "abc--");
}

static void a_long_message_keeps_its_cause(void **state)
{
    (void)state;
    errno = ENOSPC;
    assert_fails(JTS_FAIL_SYSTEM("cannot write %2000d", 1), JTS_ERR_SYSTEM, "No space left");
    assert_contains(jts_error_message(), "cannot write");
}

static void a_new_file_is_private_and_never_replaces_or_follows(void **state)
{
    (void)state;
    require(!symlink(test_path("victim"), test_path(test_format("jitscope-%d.log", getpid()))));
    int fd;
    char *path;
    assert_ok(jts_file_create_numbered(test_folder(), "log", &fd, &path));
    assert_string_equal(path, test_path(test_format("jitscope-%d-2.log", getpid())));
    assert_int_equal(access(test_path("victim"), F_OK), -1);
    struct stat status;
    require(!fstat(fd, &status));
    assert_int_equal(status.st_mode & 077, 0);
    jts_file_close(fd);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_agrees_with_an_array),
        cmocka_unit_test(leb_numbers_match_the_dwarf_standard_and_round_trip),
        cmocka_unit_test(a_full_writer_keeps_its_error_and_writes_no_more),
        cmocka_unit_test(a_long_message_keeps_its_cause),
        cmocka_unit_test(a_new_file_is_private_and_never_replaces_or_follows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
