#include "profile/profile.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>

jts_status jts_profile_create(const char *title, jts_profile_unit unit, jts_profile **profile)
{
    static _Atomic uint64_t last_serial;
    jts_profile *made = calloc(1, sizeof *made);
    *profile = NULL;
    if (!made)
        return JTS_FAIL_MEMORY();
    made->references = 1;
    made->serial = ++last_serial;
    made->data.summary = (jts_profile_summary){.title = strdup(title), .unit = unit};
    if (jts_tree_init(&made->tree))
        jts_profile_symbol(made, &(jts_symbol){.name = "(root)", .kind = JTS_SYMBOL_SPECIAL});
    if (!made->data.summary.title || !made->symbols.count || made->tree.failed) {
        jts_profile_drop(made);
        return JTS_FAIL_MEMORY();
    }
    *profile = made;
    return JTS_OK;
}

void jts_profile_drop(jts_profile *profile)
{
    if (!profile || atomic_fetch_sub(&profile->references, 1) > 1)
        return;
    for (size_t i = 0; i < profile->symbols.count; i++)
        free((void *)profile->symbols.items[i].name);
    for (size_t i = 0; i < profile->sources.count; i++)
        free(profile->sources.items[i].file);
    free((void *)profile->data.summary.title);
    free((void *)profile->data.symbol_weights);
    free(profile->symbols.items);
    free((void *)profile->data.lines);
    free(profile->shares.items);
    free(profile->samples.items);
    free(profile->sources.items);
    jts_tree_free(&profile->tree);
    jts_map_free(&profile->symbol_index);
    jts_map_free(&profile->share_index);
    jts_map_free(&profile->threads);
    jts_map_free(&profile->orphans);
    free(profile);
}

void jts_profile_holders_drop(atomic_size_t *holders)
{
    if (holders && atomic_fetch_sub(holders, 1) == 1)
        free((void *)holders);
}

void jts_profile_release(jts_profile *profile)
{
    if (profile)
        jts_profile_holders_drop(profile->holders);
    jts_profile_drop(profile);
}

const jts_profile_data *jts_profile_get_data(const jts_profile *profile)
{
    return profile ? &profile->data : NULL;
}

static uint64_t profile_symbol_hash(const jts_symbol *symbol)
{
    const uint64_t parts[] = {jts_hash_bytes(symbol->name, strlen(symbol->name)),
                              jts_hash_bytes(symbol->file, strlen(symbol->file)),
                              (uint64_t)symbol->line << 32 | symbol->column,
                              symbol->tier,
                              symbol->token,
                              symbol->function};
    return jts_hash_bytes(parts, sizeof parts);
}

static bool profile_symbols_equal(const jts_symbol *a, const jts_symbol *b)
{
    return a->line == b->line && a->column == b->column && a->kind == b->kind &&
           a->tier == b->tier && a->inlined == b->inlined && a->token == b->token &&
           a->function == b->function && strcmp(a->name, b->name) == 0 &&
           strcmp(a->file, b->file) == 0;
}

/* One block: `first` with its terminator, then `size` bytes and another. */
static char *profile_copy_pair(const char *first, const char *second, size_t size, char **copy)
{
    char *block = malloc(strlen(first) + size + 2);
    if (block) {
        *copy = memcpy(stpcpy(block, first) + 1, second, size);
        (*copy)[size] = '\0';
    }
    return block;
}

uint32_t jts_profile_symbol(jts_profile *profile, const jts_symbol *symbol)
{
    jts_symbol wanted = *symbol;
    wanted.file = symbol->file ? symbol->file : "";
    uint64_t key = profile_symbol_hash(&wanted);
    for (uint64_t found; (found = jts_map_get(&profile->symbol_index, key)); key++)
        if (profile_symbols_equal(&profile->symbols.items[found - 1], &wanted))
            return (uint32_t)found - 1;

    char *file = NULL;
    char *name = profile_copy_pair(wanted.name, wanted.file, strlen(wanted.file), &file);
    const size_t index = profile->symbols.count;
    if (!name || !JTS_ARRAY_RESERVE(&profile->symbols, index + 1) ||
        !jts_map_put(&profile->symbol_index, key, index + 1)) {
        free(name);
        profile->tree.failed = true;
        return 0;
    }
    wanted.name = name;
    wanted.file = file;
    profile->symbols.items[profile->symbols.count++] = wanted;
    return (uint32_t)index;
}

uint32_t jts_profile_special(jts_profile *profile, uint32_t parent, const char *name)
{
    const jts_symbol symbol = {.name = name, .kind = JTS_SYMBOL_SPECIAL};
    return jts_tree_child(&profile->tree, parent, jts_profile_symbol(profile, &symbol));
}

static int profile_share_order(const void *left, const void *right)
{
    const jts_share *a = left;
    const jts_share *b = right;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static bool profile_admits_thread(jts_profile *profile, uint32_t thread)
{
    if (jts_map_get(&profile->threads, thread))
        return true;
    if (profile->threads.count == JTS_PROFILE_MAX_THREADS)
        return false;
    profile->tree.failed |= !jts_map_put(&profile->threads, thread, 1);
    return true;
}

void jts_profile_add_share(jts_profile *profile, jts_share share)
{
    if (share.thread && !profile_admits_thread(profile, share.thread))
        share.thread = 0;
    if (!share.line && !share.thread)
        return;
    uint64_t key = jts_hash_int((uint64_t)share.node << 32 | share.line) ^ share.thread;
    for (uint64_t found; (found = jts_map_get(&profile->share_index, key)); key++) {
        if (profile_share_order(&profile->shares.items[found - 1], &share) == 0) {
            profile->shares.items[found - 1].self += share.self;
            return;
        }
    }
    if (!JTS_ARRAY_PUSH(&profile->shares, share) ||
        !jts_map_put(&profile->share_index, key, profile->shares.count))
        profile->tree.failed = true;
}

void jts_profile_add_orphan(jts_profile *profile, uint32_t node)
{
    profile->tree.failed |= !jts_map_put(&profile->orphans, node, 1);
}

void jts_profile_add_sample(jts_profile *profile, jts_profile_sample sample)
{
    if (!JTS_ARRAY_PUSH(&profile->samples, sample))
        profile->tree.failed = true;
}

void jts_profile_add_source(jts_profile *profile, const char *file, const char *text, size_t size)
{
    jts_source_text source = {.size = size};
    source.file = profile_copy_pair(file, text, size, &source.text);
    if (!source.file || !JTS_ARRAY_PUSH(&profile->sources, source)) {
        free(source.file);
        profile->tree.failed = true;
    }
}

static int profile_sample_order(const void *left, const void *right)
{
    const jts_profile_sample *a = left;
    const jts_profile_sample *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Most lists are in order already. */
static inline void profile_sort(void *items, size_t count, size_t size,
                                int (*order)(const void *, const void *))
{
    size_t sorted = 1;
    while (sorted < count &&
           order((char *)items + (sorted - 1) * size, (char *)items + sorted * size) <= 0)
        sorted++;
    if (sorted < count)
        qsort(items, count, size, order);
}

/* Returns how many are left. */
static size_t profile_sum_shares(jts_share *shares, size_t count)
{
    profile_sort(shares, count, sizeof *shares, profile_share_order);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && profile_share_order(&shares[kept - 1], &shares[i]) == 0)
            shares[kept - 1].self += shares[i].self;
        else
            shares[kept++] = shares[i];
    }
    return kept;
}

/* Returns how many lines it wrote. */
static size_t profile_sum_lines(const jts_share *shares, size_t share_count,
                                jts_profile_line *lines)
{
    size_t count = 0;
    for (size_t i = 0; i < share_count; i++) {
        const jts_share *share = &shares[i];
        if (count && lines[count - 1].node == share->node && lines[count - 1].line == share->line)
            lines[count - 1].self += share->self;
        else if (share->line)
            lines[count++] = (jts_profile_line){share->node, share->line, share->self};
    }
    return count;
}

/* A node adds to its symbol's total unless it lies inside another node of that symbol. Returns the
 * greatest depth. */
static size_t profile_weigh_symbols(const jts_profile_node *nodes, jts_weight *weights,
                                    uint32_t *open_counts)
{
    uint32_t node = 0;
    size_t depth = 0;
    size_t deepest = 0;
    do {
        deepest = JTS_MAX(deepest, depth);
        const uint32_t symbol = nodes[node].symbol;
        weights[symbol].self += nodes[node].weight.self;
        weights[symbol].calls += nodes[node].weight.calls;
        if (!open_counts[symbol]++)
            weights[symbol].total += nodes[node].weight.total;
        const uint32_t next = jts_tree_next(nodes, node, &depth);
        for (; node != nodes[next].parent; node = nodes[node].parent)
            open_counts[nodes[node].symbol]--;
        node = next;
    } while (node);
    return deepest;
}

jts_status jts_profile_finish(jts_profile *profile)
{
    JTS_TRY(jts_tree_finish(&profile->tree));
    jts_map_free(&profile->symbol_index);
    jts_map_free(&profile->share_index);
    jts_map_free(&profile->threads);
    profile->shares.count = profile_sum_shares(profile->shares.items, profile->shares.count);
    jts_profile_line *lines = calloc(profile->shares.count + 1, sizeof *lines);
    jts_weight *weights = calloc(profile->symbols.count, sizeof *weights);
    uint32_t *open_counts = calloc(profile->symbols.count, sizeof *open_counts);
    if (!lines || !weights || !open_counts) {
        free(lines);
        free(weights);
        free(open_counts);
        return JTS_FAIL_MEMORY();
    }
    profile->depth = profile_weigh_symbols(profile->tree.nodes.items, weights, open_counts);
    free(open_counts);
    const size_t line_count =
        profile_sum_lines(profile->shares.items, profile->shares.count, lines);
    profile_sort(profile->samples.items, profile->samples.count, sizeof(jts_profile_sample),
                 profile_sample_order);
    profile->data = (jts_profile_data){.summary = profile->data.summary,
                                       .nodes = profile->tree.nodes.items,
                                       .node_count = profile->tree.nodes.count,
                                       .symbols = profile->symbols.items,
                                       .symbol_weights = weights,
                                       .symbol_count = profile->symbols.count,
                                       .lines = lines,
                                       .line_count = line_count,
                                       .samples = profile->samples.items,
                                       .sample_count = profile->samples.count};
    return JTS_OK;
}
