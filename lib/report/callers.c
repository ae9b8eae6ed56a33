#include "report/callers.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>

enum { ROOMY_NODES = 60000 };

/* In the file, `count` rows follow. */
typedef struct waiting_chain {
    uint32_t node;
    uint32_t count;
} waiting_chain;

static jts_status fail_to_keep(void)
{
    return JTS_FAIL_SYSTEM("cannot keep chains of callers in a temporary file");
}

static bool must_wait(jts_callers *callers)
{
    if (callers->tree.nodes.count < ROOMY_NODES || callers->has_no_file)
        return false;
    if (!callers->waiting)
        callers->waiting = tmpfile();
    callers->has_no_file = !callers->waiting;
    return callers->waiting;
}

/* The first row always gets a node. A tick that waits counts at the last node that it reached, so
 * the total of every node is exact. */
static jts_status add_chain(jts_callers *callers, uint32_t node, const uint32_t *rows,
                            uint32_t count)
{
    jts_tree *tree = &callers->tree;
    uint32_t used = 0;
    for (; used < count; used++) {
        const uint32_t child = jts_tree_find_child(tree, node, rows[used]);
        if (!child && used && must_wait(callers))
            break;
        node = child ? child : jts_tree_add_child(tree, node, rows[used]);
    }
    tree->nodes.items[node].weight.self++;
    const waiting_chain rest = {node, count - used};
    if (rest.count && (!fwrite(&rest, sizeof rest, 1, callers->waiting) ||
                       !fwrite(rows + used, rest.count * sizeof *rows, 1, callers->waiting)))
        return fail_to_keep();
    return tree->failed ? JTS_FAIL_MEMORY() : JTS_OK;
}

jts_status jts_callers_add(jts_callers *callers, const uint32_t *rows, uint32_t count)
{
    return add_chain(callers, 0, rows, count);
}

/* The total of each node that is printed, and 0 for the others. A parent precedes its children. */
static uint64_t *printed_totals(const jts_tree *tree, uint64_t ticks)
{
    const jts_profile_node *nodes = tree->nodes.items;
    uint64_t *totals = calloc(tree->nodes.count, sizeof *totals);
    if (!totals)
        return NULL;
    for (size_t i = tree->nodes.count; --i;) {
        totals[i] += nodes[i].weight.self;
        totals[nodes[i].parent] += totals[i];
    }
    totals[0] = JTS_MAX(ticks, 1);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const uint64_t parent = totals[nodes[i].parent];
        if (!parent || !jts_callers_is_printed(totals[i], parent))
            totals[i] = 0;
    }
    return totals;
}

/* Takes each chain below a printed node at least one level further, and drops the others. */
static jts_status advance_chains(jts_callers *callers, FILE *file, const uint64_t *totals)
{
    if (fflush(file) != 0 || fseek(file, 0, SEEK_SET) != 0)
        return fail_to_keep();
    uint32_t rows[JTS_CALLERS_MAX_CHAIN];
    for (waiting_chain chain; fread(&chain, sizeof chain, 1, file);) {
        if (!fread(rows, chain.count * sizeof *rows, 1, file))
            return fail_to_keep();
        if (totals[chain.node]) {
            callers->tree.nodes.items[chain.node].weight.self--;
            JTS_TRY(add_chain(callers, chain.node, rows, chain.count));
        }
    }
    return ferror(file) ? fail_to_keep() : JTS_OK;
}

jts_status jts_callers_finish(jts_callers *callers, uint64_t ticks)
{
    for (FILE *file; (file = callers->waiting);) {
        callers->waiting = NULL;
        uint64_t *totals = printed_totals(&callers->tree, ticks);
        const jts_status status =
            totals ? advance_chains(callers, file, totals) : JTS_FAIL_MEMORY();
        free(totals);
        fclose(file);
        JTS_TRY(status);
    }
    return jts_tree_finish(&callers->tree);
}

void jts_callers_free(jts_callers *callers)
{
    jts_tree_free(&callers->tree);
    if (callers->waiting)
        fclose(callers->waiting);
}
