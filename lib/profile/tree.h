/* A call tree over numbered symbols. When memory runs out it sets `failed` and gives the root, so a
 * caller checks once, at the end. */
#ifndef JTS_PROFILE_TREE_H
#define JTS_PROFILE_TREE_H

#include "base/array.h"
#include "base/map.h"

#include <jitscope/profile.h>

typedef struct jts_tree {
    JTS_ARRAY(jts_profile_node) nodes;
    jts_map children;
    bool failed;
} jts_tree;

/* Makes the root, node 0. False if memory is out. */
bool jts_tree_init(jts_tree *tree);
void jts_tree_free(jts_tree *tree);

/* Spares a new tree the cost of growing to `count` nodes. */
void jts_tree_reserve(jts_tree *tree, size_t count);

uint32_t jts_tree_add_child(jts_tree *tree, uint32_t parent, uint32_t symbol);

/* 0 if there is none. */
static inline uint32_t jts_tree_find_child(const jts_tree *tree, uint32_t parent, uint32_t symbol)
{
    return (uint32_t)jts_map_get(&tree->children, (uint64_t)parent << 32 | symbol);
}

/* Finds or adds. Weight goes to nodes.items[node].weight.self and .calls. */
static inline uint32_t jts_tree_child(jts_tree *tree, uint32_t parent, uint32_t symbol)
{
    const uint32_t node = jts_tree_find_child(tree, parent, symbol);
    return node ? node : jts_tree_add_child(tree, parent, symbol);
}

/* Sums the totals and links the children, heaviest first. Nothing is added afterwards. */
jts_status jts_tree_finish(jts_tree *tree);

/* The node after `node` in a depth-first walk of linked nodes, or 0 at the end. `*depth` follows
 * along, with the root at 0. */
uint32_t jts_tree_next(const jts_profile_node *nodes, uint32_t node, size_t *depth);

#endif
