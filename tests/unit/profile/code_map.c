#include "profile/code_map.h"
#include "support.h"

#include <stdlib.h>

enum { SPACE = 20000, LONGEST = 24 };

/* The plain model: the start and tag of the code that owns each address. */
typedef struct owner {
    uint32_t start;
    uint32_t tag;
} owner;

static size_t model_remove(owner *owners, size_t address)
{
    const owner old = owners[address];
    size_t size = 0;
    while (old.tag && owners[old.start + size].tag == old.tag)
        owners[old.start + size++] = (owner){0};
    return size;
}

static void model_add(owner *owners, uint32_t start, size_t size, uint32_t tag)
{
    for (size_t i = 0; i < size; i++)
        model_remove(owners, start + i);
    for (size_t i = 0; i < size; i++)
        owners[start + i] = (owner){start, tag};
}

static void change_at_random(jts_code_map *map, owner *owners, uint64_t *seed, uint32_t tag,
                             bool growing)
{
    const uint32_t at = (uint32_t)(test_random(seed) % SPACE);
    const owner old = owners[at];
    const uint32_t start = old.tag ? old.start : at;
    const uint64_t choice = test_random(seed) % 4;
    if (choice < 2 && growing) {
        const jts_code code = {.name = "f", .address = at, .size = 1 + test_random(seed) % LONGEST};
        jts_code_entry *entry = jts_code_map_add(map, &code);
        require(entry);
        entry->user = tag;
        model_add(owners, at, code.size, tag);
    } else if (choice == 2) {
        const uint32_t to = (uint32_t)(test_random(seed) % 2 ? test_random(seed) % SPACE : at);
        assert_int_equal(jts_code_map_move(map, start, to), old.tag ? JTS_OK : JTS_ERR_NOT_FOUND);
        model_add(owners, to, model_remove(owners, at), old.tag);
    } else {
        assert_int_equal(jts_code_map_remove(map, start), old.tag != 0);
        model_remove(owners, at);
    }
}

static void agrees_with_a_plain_model_through_random_changes(void **state)
{
    (void)state;
    owner *owners = calloc(SPACE + LONGEST + 1, sizeof *owners);
    require(owners);
    jts_code_map map = {0};
    uint64_t seed = 42;
    for (uint32_t step = 1; step <= 80000; step++) {
        change_at_random(&map, owners, &seed, step, step / 20000 % 2 == 0);
        for (size_t at = 0; step % 4000 == 0 && at < SPACE + LONGEST; at++) {
            const jts_code_entry *entry = jts_code_map_find(&map, at);
            require((entry ? entry->user : 0) == owners[at].tag);
        }
    }
    jts_code_map_free(&map);
    free(owners);
}

static void code_may_end_at_the_last_address_but_not_move_past_it(void **state)
{
    (void)state;
    jts_code_map map = {0};
    const jts_code code = {.name = "top", .address = UINT64_MAX - 15, .size = 16};
    const jts_code_entry *entry = jts_code_map_add(&map, &code);
    assert_ptr_equal(jts_code_map_find(&map, UINT64_MAX), entry);
    assert_null(jts_code_map_find(&map, 0));
    assert_int_equal(jts_code_map_move(&map, code.address, code.address + 1),
                     JTS_ERR_WRAPPED_RANGE);
    assert_ptr_equal(jts_code_map_find(&map, code.address), entry);
    jts_code_map_free(&map);
}

static uint64_t add_tier(jts_code_map *map, jts_addr address, jts_addr function)
{
    const jts_code code = {.name = "f", .address = address, .size = 8, .function = function};
    const jts_code_entry *entry = jts_code_map_add(map, &code);
    require(entry);
    return entry->named.symbol.function;
}

static void an_identity_follows_its_moves_and_ends_with_its_code(void **state)
{
    (void)state;
    jts_code_map map = {0};
    const uint64_t first = add_tier(&map, 0x10, 0x500);
    jts_code_map_move_function(&map, 0x500, 0x600);
    assert_int_equal(add_tier(&map, 0x20, 0x600), first);
    assert_int_not_equal(add_tier(&map, 0x30, 0x500), first);
    jts_code_map_evict(&map, 0x10, 0x18);
    assert_int_not_equal(add_tier(&map, 0x40, 0x600), first);
    jts_code_map_free(&map);
}

static void finds_the_innermost_of_nested_inlined_ranges(void **state)
{
    (void)state;
    const jts_inlined ranges[] = {{.offset = 40, .size = 10, .name = "d"},
                                  {.offset = 10, .size = 20, .name = "a"},
                                  {.offset = 10, .size = 5, .name = "b"},
                                  {.offset = 20, .size = 5, .name = "c"}};
    const jts_code code = {.name = "f", .size = 60, .inlined = ranges, .inlined_count = 4};
    jts_code_map map = {0};
    const jts_code_entry *entry = jts_code_map_add(&map, &code);
    require(entry);
    char found[61] = "";
    for (size_t at = 0; at < code.size; at++) {
        const uint32_t range = jts_code_entry_inline(entry, at);
        found[at] = *(range ? entry->inlined[range - 1].named.symbol.name : ".");
    }
    assert_string_equal(found, "..........bbbbbaaaaacccccaaaaa..........dddddddddd..........");
    jts_code_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_plain_model_through_random_changes),
        cmocka_unit_test(code_may_end_at_the_last_address_but_not_move_past_it),
        cmocka_unit_test(an_identity_follows_its_moves_and_ends_with_its_code),
        cmocka_unit_test(finds_the_innermost_of_nested_inlined_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
