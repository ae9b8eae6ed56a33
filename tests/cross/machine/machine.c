/* What every machine promises. */
#include "snippets.h"

#include "machine/machine.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static jts_status write_constant(jts_addr function, unsigned value)
{
    uint8_t code[16];
    return jts_machine_write_code(test_machine(), function, code, snippet_constant(code, value));
}

static void rewritten_code_runs_and_its_neighbour_stays(void **state)
{
    (void)state;
    const jts_addr first = snippet_load_constant(1);
    const jts_addr second = snippet_load_constant(2);
    for (unsigned value = 10; value < 20; value++) {
        assert_ok(write_constant(first, value));
        assert_int_equal(snippet_call(first), value);
        assert_int_equal(snippet_call(second), 2);
    }
}

static uintptr_t weigh(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,
                       uintptr_t g, uintptr_t h)
{
    return ((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h;
}

static void eight_words_reach_a_bound_function(void **state)
{
    (void)state;
    jts_addr function;
    jts_addr result;
    assert_ok(jts_machine_bind(test_machine(), (jts_host_function)weigh, "p(pppppppp)", &function));
    assert_ok(jts_machine_call(test_machine(), function, (jts_addr[]){1, 2, 3, 4, 5, 6, 7, 8}, 8,
                               &result));
    assert_int_equal(result, 12345678);
}

static void live_pieces_never_overlap_and_freed_ones_are_used_again(void **state)
{
    (void)state;
    struct {
        jts_addr address;
        size_t size;
    } live[64] = {0};
    uint64_t seed = 1;
    for (unsigned round = 0; round < 20000; round++) {
        const size_t slot = test_random(&seed) % JTS_COUNT(live);
        jts_machine_free_code(test_machine(), live[slot].address, live[slot].size);
        live[slot].size = 1 + test_random(&seed) % (16U << test_random(&seed) % 12);
        assert_ok(jts_machine_alloc_code(test_machine(), live[slot].size, &live[slot].address));
        assert_int_equal(live[slot].address % 16, 0);
        for (size_t other = 0; other < JTS_COUNT(live); other++)
            require(other == slot || live[other].address + live[other].size <= live[slot].address ||
                    live[slot].address + live[slot].size <= live[other].address);
    }
    assert_in_range(test_machine()->heap.regions.count, 1, 3);
}

static void a_large_piece_is_written_whole(void **state)
{
    (void)state;
    enum { SIZE = 3 << 20 };
    uint8_t *bytes = malloc(SIZE);
    require(bytes);
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (uint8_t)(i % 251);
    assert_memory_equal(jts_pointer(test_load(bytes, SIZE)), bytes, SIZE);
    free(bytes);
}

static void near_code_is_within_reach(void **state)
{
    (void)state;
    const jts_addr near = 0x2f000000;
    jts_addr address;
    assert_ok(jts_machine_alloc_code_near(test_machine(), 64, near, &address));
    assert_in_range(address, near - JTS_NEAR_BYTES, near + JTS_NEAR_BYTES);
}

static void a_forked_child_has_its_own_code(void **state)
{
    (void)state;
    const jts_addr function = snippet_load_constant(1);
    const pid_t child = fork();
    if (child == 0)
        _exit(write_constant(function, 2) == JTS_OK ? (int)snippet_call(function) : 99);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 2);
    assert_int_equal(snippet_call(function), 1);
}

static atomic_uint newest_seen;

static void *run_until_the_last_version(void *function)
{
    for (unsigned value = 0; value < 200;) {
        value = ((unsigned (*)(void))function)();
        if (value < newest_seen)
            abort();
        newest_seen = value;
    }
    return NULL;
}

static void code_is_rewritten_under_a_running_thread(void **state)
{
    (void)state;
    if (test_is_simulated())
        skip_because("a simulator has one thread");
    const jts_addr function = snippet_load_constant(0);
    pthread_t thread;
    require(!pthread_create(&thread, NULL, run_until_the_last_version, jts_pointer(function)));
    for (unsigned value = 1; value <= 200; value++) {
        assert_ok(write_constant(function, value));
        usleep(50);
    }
    pthread_join(thread, NULL);
    assert_int_equal(newest_seen, 200);
}

static void misuse_is_named(void **state)
{
    (void)state;
    jts_machine *machine = test_machine();
    jts_addr address;
    assert_fails(jts_machine_alloc_code(machine, 0, &address), JTS_ERR_EMPTY_RANGE, "0 bytes");
    assert_fails(jts_machine_alloc_code(machine, SIZE_MAX, &address), JTS_ERR_LIMIT, "1 GiB");
    assert_fails(write_constant(0x1000, 1), JTS_ERR_NOT_FOUND, "0x1000");
    assert_fails(jts_machine_call(machine, 16, &address, 9, NULL), JTS_ERR_LIMIT, "at most 8");
    const char *const bad[] = {"", "i", "i(", "i(v)", "x()", "i()i", "(i)"};
    for (size_t i = 0; i < JTS_COUNT(bad); i++)
        assert_fails(jts_machine_bind(machine, abort, bad[i], &address), JTS_ERR_ARGUMENT, "d(pi)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rewritten_code_runs_and_its_neighbour_stays),
        cmocka_unit_test(eight_words_reach_a_bound_function),
        cmocka_unit_test(live_pieces_never_overlap_and_freed_ones_are_used_again),
        cmocka_unit_test(a_large_piece_is_written_whole),
        cmocka_unit_test(near_code_is_within_reach),
        cmocka_unit_test(a_forked_child_has_its_own_code),
        cmocka_unit_test(code_is_rewritten_under_a_running_thread),
        cmocka_unit_test(misuse_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
