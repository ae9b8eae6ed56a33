/* A compiler's object with random bytes changed. For a longer run: test-elf-damaged OBJECT ROUNDS
 */
#include "support.h"

#include <jitscope/elf.h>

#include <stdlib.h>
#include <string.h>

enum { TEXT = 0x20000000 };

static const char *object_path = OBJECT;
static uint64_t rounds = 500;

static jts_addr find_anything(const char *name, void *user)
{
    return TEXT + 0x1000;
}

static void damage(uint8_t *image, size_t size, uint64_t seed)
{
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    for (uint64_t left = 1 + test_random(&seed) % 8; left; left--) {
        const uint64_t value = test_random(&seed);
        image[test_random(&seed) % size] =
            value & 256 ? (uint8_t)value : extremes[value % sizeof extremes];
    }
}

static void a_damaged_object_is_refused_or_can_be_removed_again(void **state)
{
    size_t size;
    const char *original = test_read(object_path, &size);
    uint8_t *image = malloc(size);
    require(image);
    jts_runtime *runtime = test_runtime("gdb");
    const jts_elf_options options = {.find_function = find_anything};
    uint64_t accepted = 0;
    for (uint64_t seed = 1; seed <= rounds; seed++) {
        damage(memcpy(image, original, size), size, seed);
        jts_elf *object;
        const jts_status status = jts_elf_added(runtime, image, size, &options, &object);
        accepted += status == JTS_OK;
        assert_int_equal(object != NULL, status == JTS_OK);
        assert_int_not_equal(status, JTS_ERR_MEMORY);
        /* A wrong size must not evict the JIT's other code. */
        assert_false(jts_code_overlaps(runtime, TEXT + 0x1000 + size, TEXT));
        jts_elf_removed(object);
        assert_false(jts_code_overlaps(runtime, TEXT / 2, TEXT));
    }
    assert_in_range(accepted, rounds / 4, rounds - 1);
    assert_ok(jts_runtime_destroy(runtime));
    free(image);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        object_path = argv[1];
        rounds = strtoull(argv[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_object_is_refused_or_can_be_removed_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
