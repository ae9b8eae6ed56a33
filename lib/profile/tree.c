#include "profile/tree.h"

#include "base/error.h"

#include <stdlib.h>

bool jts_tree_init(jts_tree *tree)
{
    *tree = (jts_tree){0};
    return JTS_ARRAY_PUSH(&tree->nodes, (jts_profile_node){0});
}

void jts_tree_free(jts_tree *tree)
{
    free(tree->nodes.items);
    jts_map_free(&tree->children);
    *tree = (jts_tree){0};
}

void jts_tree_reserve(jts_tree *tree, size_t count)
{
    size_t capacity = 16;
    while (capacity / 4 * 3 <= count)
        capacity *= 2;
    jts_map_slot *slots = calloc(capacity, sizeof *slots);
    if (slots)
        jts_map_move(&tree->children, slots, capacity);
    tree->failed |= !slots || !JTS_ARRAY_RESERVE(&tree->nodes, count);
}

uint32_t jts_tree_add_child(jts_tree *tree, uint32_t parent, uint32_t symbol)
{
    const uint32_t node = (uint32_t)tree->nodes.count;
    if (node < UINT32_MAX &&
        JTS_ARRAY_PUSH(&tree->nodes, (jts_profile_node){.symbol = symbol, .parent = parent}) &&
        jts_map_put(&tree->children, (uint64_t)parent << 32 | symbol, node))
        return node;
    tree->nodes.count = node;
    tree->failed = true;
    return 0;
}

/* Merges two lists of siblings; `left` wins ties. */
static uint32_t tree_merge_siblings(jts_profile_node *nodes, uint32_t left, uint32_t right)
{
    uint32_t first = 0;
    uint32_t *link = &first;
    while (left && right) {
        uint32_t *heavier = nodes[left].weight.total >= nodes[right].weight.total ? &left : &right;
        *link = *heavier;
        link = &nodes[*heavier].next_sibling;
        *heavier = *link;
    }
    *link = left ? left : right;
    return first;
}

static uint32_t tree_sort_siblings(jts_profile_node *nodes, uint32_t first)
{
    if (!first || !nodes[first].next_sibling)
        return first;
    uint32_t middle = first;
    for (uint32_t ahead = nodes[first].next_sibling; ahead && nodes[ahead].next_sibling;
         ahead = nodes[nodes[ahead].next_sibling].next_sibling)
        middle = nodes[middle].next_sibling;
    const uint32_t second = nodes[middle].next_sibling;
    nodes[middle].next_sibling = 0;
    return tree_merge_siblings(nodes, tree_sort_siblings(nodes, first),
                               tree_sort_siblings(nodes, second));
}

jts_status jts_tree_finish(jts_tree *tree)
{
    if (tree->failed)
        return JTS_FAIL_MEMORY();
    jts_map_free(&tree->children);
    jts_profile_node *nodes = tree->nodes.items;
    for (uint32_t i = (uint32_t)tree->nodes.count; i--;) {
        jts_profile_node *node = &nodes[i];
        node->weight.total += node->weight.self;
        node->first_child = tree_sort_siblings(nodes, node->first_child);
        if (i) {
            nodes[node->parent].weight.total += node->weight.total;
            node->next_sibling = nodes[node->parent].first_child;
            nodes[node->parent].first_child = i;
        }
    }
    return JTS_OK;
}

uint32_t jts_tree_next(const jts_profile_node *nodes, uint32_t node, size_t *depth)
{
    if (nodes[node].first_child) {
        ++*depth;
        return nodes[node].first_child;
    }
    for (; node && !nodes[node].next_sibling; node = nodes[node].parent)
        --*depth;
    return nodes[node].next_sibling;
}
