#include "fixture.h"

#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAIN, FIB_SLOW, FIB_FAST, SCRIPT, SEMICOLON, NUMBERED, MESSY, THEIRS, SORT, CODE_COUNT };
enum { CODE_SIZE = 0x100, FIB_IDENTITY = 0x9000 };

#define AT(code, offset) ((jts_addr)((code) + 1) * CODE_SIZE + (offset))

static void add_mixed_code(jts_code_map *map)
{
    static const char source[] = "\xef\xbb\xbf"
                                 "function fib(n) {\r\n"
                                 "  if (n < 2) return n; // </script><!--<script>\r\n"
                                 "  return add(fib(n - 1), fib(n - 2)); /* secret */\r\n"
                                 "} function secret() {\r\n"
                                 "  return secret_sauce;\r\n"
                                 "}\r\n"
                                 "function add(a, b) {\r\n"
                                 "  return a + b; }";
    const char *file = test_path("app.js");
    test_write(file, source, strlen(source));
    const jts_line lines[] = {{0, 2}, {0x10, 3}, {0x20, 8}};
    const jts_inlined add = {.offset = 0x20, .size = 0x10, .name = "add", .file = file, .line = 7};
    jts_code codes[CODE_COUNT] = {
        [MAIN] = {.name = "main"},
        [FIB_SLOW] = {.name = "fib", .tier = JTS_TIER_INTERPRETED, .line_count = 2},
        [FIB_FAST] = {.name = "fib", .tier = JTS_TIER_OPTIMIZED, .line_count = 3},
        [SCRIPT] = {.name = "</script><img src=x onerror=alert(1)>"},
        [SEMICOLON] = {.name = "a;b", .tier = JTS_TIER_BASELINE},
        [NUMBERED] = {.name = "trace 7", .tier = JTS_TIER_MIDDLE},
        [MESSY] = {.name = "caf\xc3\xa9,\n\"q\"\\\xff"},
        [THEIRS] = {.name = "secret", .file = file, .line = 4, .token = TOKEN_THEIRS},
        [SORT] = {.name = "sort", .kind = JTS_CODE_BUILTIN, .token = JTS_TOKEN_INHERIT}};
    for (size_t i = FIB_SLOW; i <= FIB_FAST; i++) {
        codes[i].file = file;
        codes[i].line = 1;
        codes[i].function = FIB_IDENTITY;
        codes[i].token = TOKEN_OURS;
        codes[i].lines = lines;
    }
    codes[FIB_FAST].inlined = &add;
    codes[FIB_FAST].inlined_count = 1;
    const jts_line their_line = {0, 5};
    codes[THEIRS].lines = &their_line;
    codes[THEIRS].line_count = 1;
    for (size_t i = 0; i < CODE_COUNT; i++) {
        codes[i].address = AT(i, 0);
        codes[i].size = CODE_SIZE;
        require(jts_code_map_add(map, &codes[i]));
    }
}

jts_profile *mixed_profile(void)
{
    static const struct {
        unsigned ticks;
        jts_vm_state state;
        jts_addr frames[4]; /* innermost first */
    } stacks[] = {
        {100, JTS_STATE_GENERATED, {AT(FIB_SLOW, 0), AT(MAIN, 0)}},
        {300, JTS_STATE_GENERATED, {AT(FIB_FAST, 0x10), AT(FIB_FAST, 0x10), AT(MAIN, 0)}},
        {150, JTS_STATE_GENERATED, {AT(FIB_FAST, 0x2f), AT(MAIN, 0)}},
        {40, JTS_STATE_GENERATED, {AT(SORT, 0), AT(FIB_SLOW, 0), AT(MAIN, 0)}},
        {60, JTS_STATE_GENERATED, {AT(SCRIPT, 0), AT(MAIN, 0)}},
        {50, JTS_STATE_GENERATED, {AT(SEMICOLON, 0), AT(MAIN, 0)}},
        {30, JTS_STATE_GENERATED, {AT(NUMBERED, 0), AT(MAIN, 0)}},
        {20, JTS_STATE_GENERATED, {AT(MESSY, 0), AT(MAIN, 0)}},
        {70, JTS_STATE_GENERATED, {AT(THEIRS, 0), AT(MAIN, 0)}},
        {35, JTS_STATE_GENERATED, {AT(SORT, 0), AT(THEIRS, 0), AT(MAIN, 0)}},
        {25, JTS_STATE_GENERATED, {AT(FIB_SLOW, 0x10), AT(THEIRS, 0), AT(MAIN, 0)}},
        {15, JTS_STATE_GENERATED, {AT(THEIRS, 0)}},
        {80, JTS_STATE_GC, {AT(MAIN, 0)}},
        {20, JTS_STATE_COMPILER, {AT(MAIN, 0)}},
        {5, JTS_STATE_IDLE, {AT(MAIN, 0)}},
    };
    jts_code_map map = {0};
    add_mixed_code(&map);
    jts_profile *profile;
    assert_ok(jts_profile_create("mixed </title>", JTS_UNIT_TICKS, &profile));
    profile->keep_samples = true;
    jts_profile_summary *summary = &profile->data.summary;
    summary->interval_ns = 1000000;
    summary->start_ns = summary->end_ns = 5000000000;
    summary->lost = 3;
    for (size_t i = 0; i < JTS_COUNT(stacks); i++) {
        jts_resolved_frame frames[4];
        jts_resolved_tick tick = {.state = stacks[i].state, .frames = frames};
        for (const jts_addr *at = stacks[i].frames; *at; at++)
            frames[tick.depth++] = (jts_resolved_frame){jts_code_map_find(&map, *at), *at};
        for (unsigned count = 0; count < stacks[i].ticks; count++) {
            tick.thread = count % 5 ? 1 : 2;
            tick.time_ns = summary->end_ns += summary->interval_ns;
            jts_profile_add_tick(profile, &tick);
        }
    }
    jts_code_map_free(&map);
    assert_ok(jts_profile_finish(profile));
    return profile;
}

static uint32_t add_node(jts_profile *profile, uint32_t parent, const char *name, jts_weight weight)
{
    const uint32_t symbol = jts_profile_symbol(profile, &(jts_symbol){.name = name});
    const uint32_t node = jts_tree_child(&profile->tree, parent, symbol);
    profile->tree.nodes.items[node].weight = weight;
    return node;
}

jts_profile *traced_profile(void)
{
    jts_profile *profile;
    assert_ok(jts_profile_create("traced", JTS_UNIT_NANOSECONDS, &profile));
    uint32_t node = add_node(profile, 0, "main", (jts_weight){.self = 2000000, .calls = 1});
    node = add_node(profile, node, "work", (jts_weight){.self = 5000000, .calls = 10});
    add_node(profile, node, "work", (jts_weight){.self = 3000000, .calls = 20});
    assert_ok(jts_profile_finish(profile));
    return profile;
}

jts_profile *deep_profile(size_t depth)
{
    jts_profile *profile;
    assert_ok(jts_profile_create("deep", JTS_UNIT_TICKS, &profile));
    uint32_t node = 0;
    for (size_t i = 0; i <= depth; i++)
        node = add_node(profile, node, i < depth ? "down" : "bottom", (jts_weight){.self = 1});
    assert_ok(jts_profile_finish(profile));
    return profile;
}

jts_profile *wide_profile(size_t node_count)
{
    enum { FUNCTIONS = 20000 };
    jts_profile *profile;
    assert_ok(jts_profile_create("wide", JTS_UNIT_TICKS, &profile));
    uint64_t seed = 1;
    for (size_t count; (count = profile->tree.nodes.count) <= node_count;) {
        char name[16];
        (void)snprintf(name, sizeof name, "f%u", (unsigned)(test_random(&seed) % FUNCTIONS));
        const size_t parent = count - 1 - test_random(&seed) % (count / 2 + 1);
        add_node(profile, (uint32_t)parent, name, (jts_weight){.self = 1});
    }
    assert_ok(jts_profile_finish(profile));
    return profile;
}

static bool path_ends_with(const jts_profile_data *data, uint32_t node, const char *path)
{
    const bool whole = path[0] == '^';
    path += whole;
    for (size_t left = strlen(path); node; left--) {
        const char *name = data->symbols[data->nodes[node].symbol].name;
        if (strlen(name) > left || strncmp(path + left - strlen(name), name, strlen(name)) != 0)
            return false;
        left -= strlen(name);
        node = data->nodes[node].parent;
        if (!left)
            return !whole || !node;
        if (path[left - 1] != ';')
            return false;
    }
    return false;
}

jts_weight path_weight(const jts_profile *profile, const char *path)
{
    const jts_profile_data *data = jts_profile_get_data(profile);
    jts_weight sum = {0};
    for (uint32_t node = 1; node < data->node_count; node++) {
        if (path_ends_with(data, node, path)) {
            sum.self += data->nodes[node].weight.self;
            sum.total += data->nodes[node].weight.total;
            sum.calls += data->nodes[node].weight.calls;
        }
    }
    return sum;
}
