/* Random changes, checked against an array with one owner for each byte. A listener keeps a second
 * such array from the events alone. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { BASE = 0x10000, SPACE = 1 << 17, STEPS = 60000, MOST_BYTES = 4000 };

typedef struct model {
    uint32_t owner[SPACE + MOST_BYTES];
    uint32_t start[STEPS + 1];
    uint32_t size[STEPS + 1];
} model;

static void fill(model *map, uint32_t id, uint32_t value)
{
    for (uint32_t i = 0; i < map->size[id]; i++)
        map->owner[map->start[id] + i] = value;
}

static void place(model *map, uint32_t id, uint32_t start, uint32_t size, bool may_evict)
{
    fill(map, id, 0);
    for (uint32_t at = start; at < start + size; at++) {
        require(may_evict || !map->owner[at]);
        fill(map, map->owner[at], 0);
    }
    map->start[id] = start;
    map->size[id] = size;
    fill(map, id, id);
}

static void mirror(const jts_code_event *event, void *map)
{
    const uint32_t id = (uint32_t)event->id;
    if (event->type == JTS_EVENT_REMOVED)
        fill(map, id, 0);
    else
        place(map, id, (uint32_t)event->code->address - BASE, (uint32_t)event->code->size, false);
}

static void expect_owner(jts_runtime *runtime, const model *map, uint32_t at)
{
    jts_code_info info = {0};
    const uint32_t id = map->owner[at];
    require(jts_code_lookup(runtime, BASE + at, &info, NULL, 0) == (id != 0));
    require(info.id == id);
    require(!id || (info.address == BASE + map->start[id] && info.size == map->size[id]));
}

static void run_model(uint64_t seed, uint32_t stride)
{
    jts_runtime *runtime = test_runtime(NULL);
    model *maps = calloc(2, sizeof *maps);
    require(maps);
    uint32_t last_id = 0;
    for (uint32_t step = 0; step < STEPS; step++) {
        if (step == STEPS / 3)
            assert_ok(jts_listener_add(runtime, mirror, &maps[1], true));
        const uint32_t at = (stride ? step * stride : (uint32_t)test_random(&seed)) % SPACE;
        const uint32_t victim = maps->owner[test_random(&seed) % SPACE];
        const uint64_t choice = test_random(&seed) % 1000;
        if (victim && choice < 150) {
            const uint32_t near = (maps->start[victim] + SPACE - 4 + (uint32_t)choice % 9) % SPACE;
            const uint32_t to = choice < 50 ? near : at;
            assert_ok(jts_code_moved(runtime, BASE + maps->start[victim], BASE + to));
            place(maps, victim, to, maps->size[victim], true);
        } else if (victim && choice < 300) {
            assert_ok(jts_code_removed(runtime, BASE + maps->start[victim]));
            fill(maps, victim, 0);
        } else {
            const uint32_t size =
                1 + (uint32_t)test_random(&seed) % (choice > 997 ? MOST_BYTES : 6);
            const jts_code code = {.name = "f", .address = BASE + at, .size = size};
            assert_ok(jts_code_added(runtime, &code));
            place(maps, ++last_id, at, size, true);
        }
        expect_owner(runtime, maps, at);
    }
    for (uint32_t at = 0; at < SPACE + MOST_BYTES; at++)
        expect_owner(runtime, maps, at);
    assert_memory_equal(maps[0].owner, maps[1].owner, sizeof maps->owner);

    const jts_code all = {.name = "all", .address = BASE, .size = SPACE + MOST_BYTES};
    assert_ok(jts_code_added(runtime, &all));
    place(maps, ++last_id, 0, SPACE + MOST_BYTES, true);
    for (uint32_t at = 0; at < SPACE; at += 97)
        expect_owner(runtime, maps, at);
    assert_ok(jts_runtime_destroy(runtime));
    free(maps);
}

static void random_changes_match_the_model(void **state)
{
    run_model(1, 0);
}

static void ascending_changes_match_the_model(void **state)
{
    run_model(2, 7);
}

static void descending_changes_match_the_model(void **state)
{
    run_model(3, SPACE - 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_changes_match_the_model),
                                       cmocka_unit_test(ascending_changes_match_the_model),
                                       cmocka_unit_test(descending_changes_match_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
