#include "fixture.h"

#include <string.h>

/* Releases the original. */
static jts_profile *view_of(jts_profile *profile, jts_profile_view_options options)
{
    jts_profile *view;
    assert_ok(jts_profile_view(profile, &options, &view));
    assert_int_equal(view->data.nodes[0].weight.total, profile->data.nodes[0].weight.total);
    jts_profile_release(profile);
    return view;
}

static size_t count_symbols(const jts_profile *profile, const char *name, jts_weight *weight)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->data.symbol_count; i++) {
        if (strcmp(profile->data.symbols[i].name, name) == 0) {
            *weight = profile->data.symbol_weights[i];
            count++;
        }
    }
    return count;
}

static uint64_t line_ticks(const jts_profile *profile, uint32_t line)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < profile->data.line_count; i++)
        ticks += profile->data.lines[i].line == line ? profile->data.lines[i].self : 0;
    return ticks;
}

static void ticks_go_to_paths_lines_inlined_frames_and_states(void **state)
{
    (void)state;
    jts_profile *profile = mixed_profile();
    assert_int_equal(profile->data.nodes[0].weight.total, MIXED_TICKS);
    assert_int_equal(profile->data.sample_count, MIXED_TICKS);
    assert_int_equal(path_weight(profile, "^main").total, 880);
    assert_int_equal(path_weight(profile, "^main;fib;fib").self, 300);
    assert_int_equal(path_weight(profile, "^main;fib;add").self, 150);
    assert_int_equal(path_weight(profile, "^(garbage collector)").self, 80);
    assert_int_equal(path_weight(profile, "^(program)").self, 20);
    assert_int_equal(path_weight(profile, "^(idle)").self, 5);
    assert_int_equal(line_ticks(profile, 2), 100);
    assert_int_equal(line_ticks(profile, 3), 325);
    assert_int_equal(line_ticks(profile, 8), 150);
    jts_profile_release(profile);
}

static void tiers_are_apart_until_merged_and_recursion_counts_once(void **state)
{
    (void)state;
    jts_profile *profile = mixed_profile();
    jts_weight weight = {0};
    assert_int_equal(count_symbols(profile, "fib", &weight), 2);
    profile = view_of(profile, (jts_profile_view_options){.merge_tiers = true});
    assert_int_equal(count_symbols(profile, "fib", &weight), 1);
    assert_int_equal(weight.self, 425);
    assert_int_equal(weight.total, 615);
    assert_int_equal(line_ticks(profile, 3), 325);
    jts_profile_release(profile);
}

static void tiers_with_different_names_merge_by_identity(void **state)
{
    (void)state;
    jts_profile *profile;
    assert_ok(jts_profile_create("", JTS_UNIT_TICKS, &profile));
    const jts_symbol symbols[] = {{.name = "f", .function = 1},
                                  {.name = "f, compiled", .function = 1, .tier = JTS_TIER_BASELINE},
                                  {.name = "g", .function = 2}};
    for (size_t i = 0; i < 3; i++) {
        const uint32_t node =
            jts_tree_child(&profile->tree, 0, jts_profile_symbol(profile, &symbols[i]));
        profile->tree.nodes.items[node].weight.self = 1;
        jts_profile_add_share(profile, (jts_share){.node = node, .line = 9, .self = 1});
    }
    assert_ok(jts_profile_finish(profile));
    profile = view_of(profile, (jts_profile_view_options){.merge_tiers = true});
    assert_int_equal(path_weight(profile, "f").self, 2);
    assert_int_equal(path_weight(profile, "g").self, 1);
    assert_int_equal(profile->data.line_count, 2);
    assert_int_equal(profile->data.lines[0].self, 2);
    jts_profile_release(profile);
}

static void bottom_up_lists_what_ran_and_then_its_callers(void **state)
{
    (void)state;
    jts_profile *profile = view_of(
        mixed_profile(), (jts_profile_view_options){.merge_tiers = true, .bottom_up = true});
    assert_int_equal(path_weight(profile, "^fib").total, 425);
    assert_int_equal(path_weight(profile, "^fib;fib;main").self, 300);
    assert_int_equal(path_weight(profile, "^sort;secret").total, 35);
    assert_int_equal(path_weight(profile, "^main").total, 0);
    jts_profile *again;
    assert_fails(jts_profile_view(profile, NULL, &again), JTS_ERR_ARGUMENT, "bottom-up");
    jts_profile_release(profile);
}

static void another_origins_ticks_go_to_the_nearest_visible_caller(void **state)
{
    (void)state;
    jts_profile *profile =
        view_of(mixed_profile(), (jts_profile_view_options){.token = TOKEN_OURS});
    jts_weight weight;
    assert_int_equal(count_symbols(profile, "secret", &weight), 0);
    assert_int_equal(line_ticks(profile, 5), 0);
    assert_int_equal(path_weight(profile, "^main").self, 70 + 35);
    assert_int_equal(path_weight(profile, "^main;fib").self, 100 + 25);
    assert_int_equal(path_weight(profile, "^(program)").self, 20 + 15);
    assert_int_equal(path_weight(profile, "sort").self, 40);
    for (size_t i = 0; i < MIXED_TICKS; i++)
        require(profile->data.nodes[profile->data.samples[i].node].weight.self);

    /* A view cannot bring back what its original lacks. */
    profile =
        view_of(profile, (jts_profile_view_options){.token = TOKEN_THEIRS, .bottom_up = true});
    assert_int_equal(count_symbols(profile, "secret", &weight), 0);
    assert_int_equal(count_symbols(profile, "fib", &weight), 0);
    assert_int_equal(count_symbols(profile, "add", &weight), 0);
    jts_profile_release(profile);
}

/* Code i lies at 0x100 * (i + 1). Each stack is innermost first, and gets one tick. */
static jts_profile *profile_of(jts_code *codes, size_t code_count, const jts_addr (*stacks)[3],
                               size_t stack_count, bool truncated)
{
    jts_code_map map = {0};
    for (size_t i = 0; i < code_count; i++) {
        codes[i].address = 0x100 * (i + 1);
        codes[i].size = 0x100;
        require(jts_code_map_add(&map, &codes[i]));
    }
    jts_profile *profile;
    assert_ok(jts_profile_create("", JTS_UNIT_TICKS, &profile));
    for (size_t i = 0; i < stack_count; i++) {
        jts_resolved_frame frames[3];
        jts_resolved_tick tick = {.frames = frames, .truncated = truncated};
        for (const jts_addr *at = stacks[i]; *at; at++)
            frames[tick.depth++] = (jts_resolved_frame){jts_code_map_find(&map, *at), *at};
        jts_profile_add_tick(profile, &tick);
    }
    jts_code_map_free(&map);
    assert_ok(jts_profile_finish(profile));
    return profile;
}

static jts_profile *ours_after_merging(jts_profile *profile)
{
    profile = view_of(profile, (jts_profile_view_options){.merge_tiers = true});
    return view_of(profile, (jts_profile_view_options){.token = TOKEN_OURS});
}

static void origins_that_share_an_identity_do_not_merge(void **state)
{
    (void)state;
    const jts_line line = {0, 5};
    jts_code codes[] = {
        {.name = "ours", .function = 1, .token = TOKEN_OURS},
        {.name = "secret", .function = 1, .token = TOKEN_THEIRS, .lines = &line, .line_count = 1}};
    const jts_addr stacks[][3] = {{0x100}, {0x200}};
    jts_profile *profile = ours_after_merging(profile_of(codes, 2, stacks, 2, false));
    assert_int_equal(path_weight(profile, "ours").total, 1);
    assert_int_equal(profile->data.line_count, 0);
    jts_profile_release(profile);
}

static void what_inherits_from_a_missing_or_hidden_caller_is_hidden(void **state)
{
    (void)state;
    jts_code codes[] = {{.name = "sort", .token = JTS_TOKEN_INHERIT},
                        {.name = "ours", .token = TOKEN_OURS},
                        {.name = "secret", .token = TOKEN_THEIRS}};
    const jts_addr stacks[][3] = {{0x100, 0x100}, {0x100, 0x200}, {0x900, 0x300}};
    for (int truncated = 0; truncated < 2; truncated++) {
        jts_profile *profile = ours_after_merging(profile_of(codes, 3, stacks, 3, truncated));
        assert_int_equal(path_weight(profile, "^sort").total, !truncated);
        assert_int_equal(path_weight(profile, "^ours;sort").total, 1);
        assert_int_equal(path_weight(profile, "^(program)").self, 1 + truncated);
        jts_profile_release(profile);
    }
}

static void endless_new_threads_do_not_grow_a_profile(void **state)
{
    (void)state;
    jts_profile *profile;
    assert_ok(jts_profile_create("", JTS_UNIT_TICKS, &profile));
    for (uint32_t thread = 1; thread < 3 * JTS_PROFILE_MAX_THREADS; thread++)
        jts_profile_add_tick(profile, &(jts_resolved_tick){.thread = thread});
    assert_int_equal(profile->shares.count, JTS_PROFILE_MAX_THREADS);
    jts_profile_release(profile);
}

static void very_deep_recursion_keeps_its_totals_bottom_up(void **state)
{
    (void)state;
    jts_profile *profile =
        view_of(deep_profile(100000), (jts_profile_view_options){.bottom_up = true});
    assert_int_equal(path_weight(profile, "^bottom;(deeper frames);down").total, 1);
    assert_int_equal(path_weight(profile, "^down").total, 100000);
    assert_in_range(profile->data.node_count, 1, 4 * JTS_PROFILE_MAX_DEPTH);
    jts_profile_release(profile);
}

static void every_node_sums_its_children_which_come_heaviest_first(void **state)
{
    (void)state;
    jts_profile *profile =
        view_of(wide_profile(2000), (jts_profile_view_options){.bottom_up = true});
    const jts_profile_node *nodes = profile->data.nodes;
    for (uint32_t node = 0; node < profile->data.node_count; node++) {
        uint64_t total = nodes[node].weight.self;
        uint64_t previous = UINT64_MAX;
        for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling) {
            require(child > node && nodes[child].parent == node);
            require(nodes[child].weight.total <= previous);
            total += previous = nodes[child].weight.total;
        }
        require(total == nodes[node].weight.total);
    }
    jts_profile_release(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_go_to_paths_lines_inlined_frames_and_states),
        cmocka_unit_test(tiers_are_apart_until_merged_and_recursion_counts_once),
        cmocka_unit_test(tiers_with_different_names_merge_by_identity),
        cmocka_unit_test(bottom_up_lists_what_ran_and_then_its_callers),
        cmocka_unit_test(another_origins_ticks_go_to_the_nearest_visible_caller),
        cmocka_unit_test(origins_that_share_an_identity_do_not_merge),
        cmocka_unit_test(what_inherits_from_a_missing_or_hidden_caller_is_hidden),
        cmocka_unit_test(endless_new_threads_do_not_grow_a_profile),
        cmocka_unit_test(very_deep_recursion_keeps_its_totals_bottom_up),
        cmocka_unit_test(every_node_sums_its_children_which_come_heaviest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
