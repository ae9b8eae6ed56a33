/* A B+ tree that is whole after every store, since a signal handler may read it while the writer
 * is stopped beneath it.
 *
 * A leaf is unsorted and only appended to, and a removal zeroes a size. A full leaf, or a branch
 * that gains or loses a child, is copied and swapped in with one store. No range crosses a key, so
 * a look-up reads one leaf. */
#include "code/ranges.h"

#include "base/util.h"

enum {
    LEAF_SLOTS = 21,
    LEAF_SPLITS_AT = 16, /* a full leaf with fewer live ranges is only compacted */
    BRANCH_SLOTS = 32,
    BRANCH_GROUP = 4,
    /* A level appears only after the one below has split 16 times. */
    RANGES_MOST_LEVELS = 17
};

typedef struct jts_range_node range_node;

struct jts_range_node {
    jts_retired retired;
    atomic_uint count;
    uint16_t level; /* 0 in a leaf */
    uint16_t live;  /* a leaf's ranges that are not removed */
    union {
        struct {
            uintptr_t lowest, end; /* around every range that it has held */
            uintptr_t starts[LEAF_SLOTS];
            atomic_size_t sizes[LEAF_SLOTS];
            struct jts_record *records[LEAF_SLOTS];
        };
        struct {
            /* Each child's lowest address. The first is unused, and spare ones are UINTPTR_MAX. */
            atomic_uintptr_t keys[BRANCH_SLOTS];
            range_node *_Atomic children[BRANCH_SLOTS];
        };
    };
};

_Static_assert(sizeof(range_node) <= JTS_POOL_MOST_BYTES, "nodes come from the pool");

/* By level: the nodes on the way to an address, and the child taken in each. */
typedef struct range_path {
    range_node *nodes[RANGES_MOST_LEVELS];
    unsigned slots[RANGES_MOST_LEVELS];
    unsigned top;
} range_path;

typedef struct range_child {
    uintptr_t key;
    range_node *node;
} range_child;

#define RANGES_READ(field) atomic_load_explicit(&(field), memory_order_acquire)
#define RANGES_WRITE(field, value) atomic_store_explicit(&(field), value, memory_order_release)

/* Two rounds of independent comparisons are quicker than five that wait for each other. */
static inline unsigned branch_slot(const range_node *branch, uintptr_t address)
{
    size_t group = 0;
#pragma GCC unroll 8
    for (size_t i = BRANCH_GROUP; i < BRANCH_SLOTS; i += BRANCH_GROUP)
        group += RANGES_READ(branch->keys[i]) <= address;
    const atomic_uintptr_t *keys = &branch->keys[group * BRANCH_GROUP];
    size_t slot = group * BRANCH_GROUP;
#pragma GCC unroll 8
    for (size_t i = 1; i < BRANCH_GROUP; i++)
        slot += RANGES_READ(keys[i]) <= address;
    return (unsigned)slot;
}

/* A large tree misses the cache at its lowest levels, so all of a node's lines are asked for. */
static inline range_node *branch_child(const range_node *branch, unsigned slot)
{
    range_node *child = RANGES_READ(branch->children[slot]);
#pragma GCC unroll 9
    for (size_t offset = 0; offset < sizeof *child; offset += 64)
        __builtin_prefetch((const char *)child + offset);
    return child;
}

static inline jts_range leaf_range(const range_node *leaf, unsigned slot)
{
    return (jts_range){leaf->starts[slot], RANGES_READ(leaf->sizes[slot]), leaf->records[slot]};
}

/* LEAF_SLOTS if no range holds the address. An early exit would be mispredicted. */
static inline unsigned leaf_slot(const range_node *leaf, uintptr_t address)
{
    const size_t count = RANGES_READ(leaf->count);
    size_t found = LEAF_SLOTS;
#pragma GCC unroll 4
    for (size_t slot = 0; slot < count; slot++)
        found = address - leaf->starts[slot] < RANGES_READ(leaf->sizes[slot]) ? slot : found;
    return (unsigned)found;
}

/* NULL if no range holds the address. */
static inline range_node *ranges_search(const jts_ranges *ranges, uintptr_t address, unsigned *slot)
{
    range_node *node = RANGES_READ(ranges->root);
    if (!node || address == UINTPTR_MAX)
        return NULL;
    while (node->level)
        node = branch_child(node, branch_slot(node, address));
    *slot = leaf_slot(node, address);
    return *slot == LEAF_SLOTS ? NULL : node;
}

bool jts_ranges_find(const jts_ranges *ranges, uintptr_t address, jts_range *found)
{
    unsigned slot;
    const range_node *leaf = ranges_search(ranges, address, &slot);
    if (!leaf)
        return false;
    *found = leaf_range(leaf, slot);
    return found->size != 0;
}

bool jts_ranges_pick(jts_ranges *ranges, uintptr_t address, jts_range *found)
{
    ranges->picked = ranges_search(ranges, address, &ranges->picked_slot);
    if (ranges->picked)
        *found = leaf_range(ranges->picked, ranges->picked_slot);
    return ranges->picked != NULL;
}

static inline void ranges_descend(const jts_ranges *ranges, uintptr_t address, range_path *path)
{
    range_node *node = RANGES_READ(ranges->root);
    path->top = node->level;
    for (unsigned level = path->top; level; level--) {
        path->nodes[level] = node;
        path->slots[level] = branch_slot(node, address);
        node = branch_child(node, path->slots[level]);
    }
    path->nodes[0] = node;
}

/* The key at which the leaf's addresses begin; NULL for the first leaf. */
static inline atomic_uintptr_t *path_floor(const range_path *path)
{
    for (unsigned level = 1; level <= path->top; level++)
        if (path->slots[level])
            return &path->nodes[level]->keys[path->slots[level]];
    return NULL;
}

/* Where the next leaf's addresses begin. */
static inline uintptr_t path_limit(const range_path *path)
{
    for (unsigned level = 1; level <= path->top; level++)
        if (path->slots[level] + 1 < RANGES_READ(path->nodes[level]->count))
            return RANGES_READ(path->nodes[level]->keys[path->slots[level] + 1]);
    return UINTPTR_MAX;
}

static bool ranges_stock(jts_ranges *ranges, size_t wanted)
{
    for (; ranges->spare_count < wanted; ranges->spare_count++) {
        jts_retired *node = jts_pool_take(&ranges->nodes, sizeof(range_node));
        if (!node)
            return false;
        node->next = ranges->spares;
        ranges->spares = node;
    }
    return true;
}

/* An insertion may split every level and add a root. */
static size_t insertion_nodes(const jts_ranges *ranges)
{
    const range_node *root = RANGES_READ(ranges->root);
    return 2 * (root ? root->level : 0u) + 3;
}

static range_node *ranges_take_spare(jts_ranges *ranges, unsigned level)
{
    range_node *node = (range_node *)ranges->spares;
    ranges->spares = node->retired.next;
    ranges->spare_count--;
    node->level = (uint16_t)level;
    node->live = 0;
    node->lowest = UINTPTR_MAX;
    node->end = 0;
    RANGES_WRITE(node->count, 0);
    return node;
}

bool jts_ranges_reserve(jts_ranges *ranges)
{
    if (!RANGES_READ(ranges->root)) {
        if (!ranges_stock(ranges, 1))
            return false;
        RANGES_WRITE(ranges->root, ranges_take_spare(ranges, 0));
    }
    return ranges_stock(ranges, insertion_nodes(ranges));
}

static inline void leaf_append(range_node *leaf, const jts_range *range)
{
    const unsigned slot = RANGES_READ(leaf->count);
    leaf->lowest = JTS_MIN(leaf->lowest, range->start);
    leaf->end = JTS_MAX(leaf->end, range->start + range->size);
    leaf->starts[slot] = range->start;
    leaf->records[slot] = range->record;
    RANGES_WRITE(leaf->sizes[slot], range->size);
    leaf->live++;
    RANGES_WRITE(leaf->count, slot + 1);
}

static range_node *leaf_build(jts_ranges *ranges, const jts_range *items, unsigned count)
{
    range_node *leaf = ranges_take_spare(ranges, 0);
    for (unsigned i = 0; i < count; i++)
        leaf_append(leaf, &items[i]);
    return leaf;
}

/* Sorts by counting each range's rank, which has no branch to mispredict. */
static unsigned leaf_sorted(const range_node *leaf, jts_range *sorted)
{
    jts_range live[LEAF_SLOTS];
    unsigned count = 0;
    for (unsigned slot = 0, used = RANGES_READ(leaf->count); slot < used; slot++) {
        live[count] = leaf_range(leaf, slot);
        count += live[count].size != 0;
    }
    for (unsigned i = 0; i < count; i++) {
        unsigned rank = 0;
        for (unsigned other = 0; other < count; other++)
            rank += live[other].start < live[i].start;
        sorted[rank] = live[i];
    }
    return count;
}

static range_node *branch_build(jts_ranges *ranges, unsigned level, const range_child *items,
                                unsigned count)
{
    range_node *branch = ranges_take_spare(ranges, level);
    for (unsigned slot = 0; slot < count; slot++) {
        RANGES_WRITE(branch->keys[slot], items[slot].key);
        RANGES_WRITE(branch->children[slot], items[slot].node);
    }
    for (unsigned slot = count; slot < BRANCH_SLOTS; slot++)
        RANGES_WRITE(branch->keys[slot], UINTPTR_MAX);
    RANGES_WRITE(branch->count, count);
    return branch;
}

/* Lists a branch's children with `count` others in place of the one in `slot`. */
static unsigned branch_splice(const range_node *branch, unsigned slot, const range_child *others,
                              unsigned count, range_child *items)
{
    const unsigned before = RANGES_READ(branch->count);
    for (unsigned from = 0; from < before; from++)
        items[from <= slot ? from : from + count - 1] =
            (range_child){RANGES_READ(branch->keys[from]), RANGES_READ(branch->children[from])};
    if (count)
        items[slot].node = others[0].node;
    if (count == 2)
        items[slot + 1] = others[1];
    return before + count - 1;
}

/* Puts no, one or two nodes in the place of the path's leaf. The first one's key is unused. */
static void ranges_replace_leaf(jts_ranges *ranges, const range_path *path, range_child *nodes,
                                unsigned count)
{
    unsigned level = 1;
    ranges->recent = ranges->picked = NULL;
    for (; count != 1 && level <= path->top; level++) {
        range_child items[BRANCH_SLOTS + 1];
        range_node *branch = path->nodes[level];
        const unsigned total = branch_splice(branch, path->slots[level], nodes, count, items);
        const unsigned left = total > BRANCH_SLOTS ? total / 2 : total;
        jts_limbo_add(&ranges->limbo, &branch->retired);
        count = 0;
        if (total == 1 && level == path->top)
            nodes[count++] = items[0];
        else if (total)
            nodes[count++].node = branch_build(ranges, level, items, left);
        if (left < total)
            nodes[count++] = (range_child){items[left].key,
                                           branch_build(ranges, level, items + left, total - left)};
    }
    if (level <= path->top)
        RANGES_WRITE(path->nodes[level]->children[path->slots[level]], nodes[0].node);
    else if (count == 2)
        RANGES_WRITE(ranges->root, branch_build(ranges, level, nodes, 2));
    else
        RANGES_WRITE(ranges->root, count ? nodes[0].node : ranges_take_spare(ranges, 0));
}

/* Code that arrives in address order starts a new leaf, and leaves the full one full. */
static bool ranges_start_leaf(jts_ranges *ranges, range_node *full, const jts_range *range,
                              range_child *nodes)
{
    const bool above = range->start >= full->end;
    if (full->live < LEAF_SLOTS || (!above && range->start > full->lowest))
        return false;
    nodes[above].node = leaf_build(ranges, range, 1);
    nodes[!above].node = full;
    nodes[1].key = above ? full->end : full->lowest;
    return true;
}

static void ranges_insert_in_full(jts_ranges *ranges, const range_path *path,
                                  const jts_range *range)
{
    range_node *full = path->nodes[0];
    range_child nodes[2] = {{0}};
    if (!ranges_start_leaf(ranges, full, range, nodes)) {
        jts_range items[LEAF_SLOTS];
        const unsigned count = leaf_sorted(full, items);
        const unsigned left = count < LEAF_SPLITS_AT ? count : count / 2;
        nodes[0].node = leaf_build(ranges, items, left);
        if (left < count)
            nodes[1] =
                (range_child){items[left].start, leaf_build(ranges, items + left, count - left)};
        leaf_append(nodes[left < count && range->start > nodes[1].key].node, range);
        jts_limbo_add(&ranges->limbo, &full->retired);
    }
    ranges_replace_leaf(ranges, path, nodes, nodes[1].node ? 2 : 1);
}

static inline bool leaf_obstacle(const range_node *leaf, const jts_range *range,
                                 jts_range *obstacle)
{
    const uintptr_t last = range->start + range->size - 1;
    bool found = false;
    if (range->start >= leaf->end || last < leaf->lowest)
        return false;
    for (unsigned slot = RANGES_READ(leaf->count); slot--;) {
        const size_t size = RANGES_READ(leaf->sizes[slot]);
        const uintptr_t start = leaf->starts[slot];
        const bool overlaps = (start <= last) & (start + size > range->start);
        if (JTS_UNLIKELY(overlaps) && size && leaf->records[slot] != range->record &&
            (!found || start < obstacle->start)) {
            *obstacle = leaf_range(leaf, slot);
            found = true;
        }
    }
    return found;
}

void jts_ranges_approach(jts_ranges *ranges, uintptr_t address)
{
    if (!ranges->count || address == UINTPTR_MAX ||
        (ranges->recent && address >= ranges->recent_floor && address < ranges->recent_limit))
        return;
    range_path path;
    ranges_descend(ranges, address, &path);
    const atomic_uintptr_t *floor = path_floor(&path);
    ranges->recent = path.nodes[0];
    ranges->recent_floor = floor ? RANGES_READ(*floor) : 0;
    ranges->recent_limit = path_limit(&path);
}

/* NULL if the range spans several. */
static inline range_node *ranges_leaf_around(jts_ranges *ranges, const jts_range *range)
{
    jts_ranges_approach(ranges, range->start);
    const bool inside =
        range->start >= ranges->recent_floor && range->start + range->size <= ranges->recent_limit;
    return inside ? ranges->recent : NULL;
}

bool jts_ranges_obstacle(jts_ranges *ranges, const jts_range *range, jts_range *obstacle)
{
    const range_node *leaf = ranges_leaf_around(ranges, range);
    if (leaf)
        return leaf_obstacle(leaf, range, obstacle);
    range_path path;
    for (uintptr_t at = range->start; at < range->start + range->size; at = path_limit(&path)) {
        ranges_descend(ranges, at, &path);
        if (leaf_obstacle(path.nodes[0], range, obstacle))
            return true;
    }
    return false;
}

/* Raises the keys from `limit` up to `end`, between which no range lies. So none changes leaves,
 * and readers may see either key. */
static void ranges_widen_leaf(jts_ranges *ranges, uintptr_t limit, uintptr_t end)
{
    ranges->recent = NULL;
    for (range_path path;;) {
        ranges_descend(ranges, end - 1, &path);
        atomic_uintptr_t *floor = path_floor(&path);
        if (!floor || RANGES_READ(*floor) < limit)
            return;
        RANGES_WRITE(*floor, end);
    }
}

static bool ranges_insert_anywhere(jts_ranges *ranges, const jts_range *range, jts_range *obstacle)
{
    range_path path;
    ranges_descend(ranges, range->start, &path);
    const uintptr_t limit = path_limit(&path);
    if (leaf_obstacle(path.nodes[0], range, obstacle))
        return false;
    if (range->start + range->size > limit) {
        if (jts_ranges_obstacle(ranges, range, obstacle))
            return false;
        ranges_widen_leaf(ranges, limit, range->start + range->size);
    }
    if (RANGES_READ(path.nodes[0]->count) < LEAF_SLOTS)
        leaf_append(path.nodes[0], range);
    else
        ranges_insert_in_full(ranges, &path, range);
    return true;
}

bool jts_ranges_insert(jts_ranges *ranges, const jts_range *range, jts_range *obstacle)
{
    range_node *leaf = ranges_leaf_around(ranges, range);
    if (leaf && RANGES_READ(leaf->count) < LEAF_SLOTS && !leaf_obstacle(leaf, range, obstacle))
        leaf_append(leaf, range);
    else if (!ranges_insert_anywhere(ranges, range, obstacle))
        return false;
    ranges->count++;
    return true;
}

void jts_ranges_remove(jts_ranges *ranges, uintptr_t start)
{
    range_node *leaf = ranges->picked;
    unsigned slot = ranges->picked_slot;
    if (!leaf || leaf->starts[slot] != start)
        leaf = ranges_search(ranges, start, &slot);
    RANGES_WRITE(leaf->sizes[slot], 0);
    ranges->picked = NULL;
    ranges->count--;

    /* With no memory beyond what an insertion has reserved, the empty leaf stays. */
    if (--leaf->live || leaf == RANGES_READ(ranges->root) ||
        !ranges_stock(ranges, insertion_nodes(ranges) + 1))
        return;
    range_path path;
    ranges_descend(ranges, start, &path);
    range_child nodes[2] = {{0}};
    jts_limbo_add(&ranges->limbo, &leaf->retired);
    ranges_replace_leaf(ranges, &path, nodes, 0);
}

void jts_ranges_visit(const jts_ranges *ranges, jts_range_visitor visit, void *user)
{
    range_path path;
    for (uintptr_t at = 0; ranges->count && at != UINTPTR_MAX; at = path_limit(&path)) {
        jts_range items[LEAF_SLOTS];
        ranges_descend(ranges, at, &path);
        const unsigned count = leaf_sorted(path.nodes[0], items);
        for (unsigned i = 0; i < count; i++)
            visit(&items[i], user);
    }
}

void jts_ranges_reclaim(jts_ranges *ranges)
{
    for (jts_retired *node = jts_limbo_age(&ranges->limbo), *next; node; node = next) {
        next = node->next;
        jts_pool_give(&ranges->nodes, node, sizeof(range_node));
    }
}

static void ranges_free_node(jts_ranges *ranges, range_node *node)
{
    for (unsigned slot = 0; node->level && slot < RANGES_READ(node->count); slot++)
        ranges_free_node(ranges, RANGES_READ(node->children[slot]));
    jts_pool_give(&ranges->nodes, node, sizeof *node);
}

void jts_ranges_free(jts_ranges *ranges)
{
    jts_ranges_reclaim(ranges);
    jts_ranges_reclaim(ranges);
    while (ranges->spares)
        ranges_free_node(ranges, ranges_take_spare(ranges, 0));
    if (RANGES_READ(ranges->root))
        ranges_free_node(ranges, RANGES_READ(ranges->root));
    jts_pool_free(&ranges->nodes);
}
