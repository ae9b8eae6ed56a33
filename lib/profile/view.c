/* Derives one profile from another. A view is given only the symbols that it shows, so nothing that
 * reads it can leak another origin's. */
#include "profile/profile.h"

#include "base/error.h"

#include <stdlib.h>

/* What became of a node of the original. */
typedef struct view_place {
    uint32_t node;   /* takes its weight */
    uint32_t anchor; /* takes its children */
    uint32_t depth;  /* of the anchor */
    bool visible;
} view_place;

typedef struct view_work {
    const jts_profile *original;
    const jts_profile_data *from;
    jts_profile *to;
    jts_profile_view_options options;
    unsigned keep;
    view_place *places;
    uint32_t *symbols;       /* the view's for each of the original's; 0 until it is shown */
    jts_map function_symbol; /* the view's symbol for each function whose tiers are merged */
} view_work;

uint32_t jts_profile_merged_symbol(jts_profile *merged, jts_map *functions, jts_symbol symbol)
{
    const uint64_t function = symbol.function;
    const uint32_t first = (uint32_t)jts_map_get(functions, function);
    /* Two origins stay apart, or a later view would show one's lines and callees as the other's. */
    if (first && merged->symbols.items[first].token == symbol.token)
        return first;
    symbol.tier = JTS_TIER_NONE;
    symbol.inlined = false;
    symbol.function = 0;
    const uint32_t index = jts_profile_symbol(merged, &symbol);
    if (function && !first && index && !jts_map_put(functions, function, index))
        merged->tree.failed = true;
    return index;
}

static uint32_t view_symbol(view_work *work, uint32_t index)
{
    const jts_symbol *symbol = &work->from->symbols[index];
    if (!work->symbols[index])
        work->symbols[index] =
            work->options.merge_tiers
                ? jts_profile_merged_symbol(work->to, &work->function_symbol, *symbol)
                : jts_profile_symbol(work->to, symbol);
    return work->symbols[index];
}

static bool view_shows(jts_token viewer, jts_token owner, bool caller_visible)
{
    if (viewer == JTS_TOKEN_NONE || owner == JTS_TOKEN_NONE)
        return true;
    return owner == JTS_TOKEN_INHERIT ? caller_visible : owner == viewer;
}

static view_place view_place_node(view_work *work, uint32_t index)
{
    const jts_profile_node *node = &work->from->nodes[index];
    view_place place = work->places[node->parent];
    /* The caller that a truncated stack lacks could be of any origin. */
    const bool orphan = !node->parent && jts_map_get(&work->original->orphans, index);
    place.visible = view_shows(work->options.token, work->from->symbols[node->symbol].token,
                               place.visible && !orphan);
    if (!place.visible) {
        if (!place.node && node->weight.self)
            place.node = jts_profile_special(work->to, 0, JTS_NAME_PROGRAM);
        return place;
    }
    const bool deep = !(work->keep & JTS_KEEP_DEPTH) && place.depth == JTS_PROFILE_MAX_DEPTH - 2;
    const bool fits = place.node == place.anchor && !node->first_child;
    const uint32_t parent = deep && !fits
                                ? jts_profile_special(work->to, place.anchor, "(deeper frames)")
                                : place.anchor;
    place.node = jts_tree_child(&work->to->tree, parent, view_symbol(work, node->symbol));
    if (orphan)
        jts_profile_add_orphan(work->to, place.node);
    if (!deep) {
        place.anchor = place.node;
        place.depth++;
    }
    return place;
}

static void view_copy_nodes(view_work *work)
{
    jts_tree_reserve(&work->to->tree, work->from->node_count);
    work->places[0].visible = true;
    for (uint32_t i = 0; i < work->from->node_count; i++) {
        const jts_profile_node *node = &work->from->nodes[i];
        if (i)
            work->places[i] = view_place_node(work, i);
        jts_weight *weight = &work->to->tree.nodes.items[work->places[i].node].weight;
        weight->self += node->weight.self;
        weight->calls += work->places[i].visible ? node->weight.calls : 0;
    }
}

/* Finishing sums those that now fall on one node. */
static void view_copy_shares(view_work *work)
{
    const size_t count = work->original->shares.count;
    jts_profile *to = work->to;
    if (!JTS_ARRAY_RESERVE(&to->shares, count)) {
        to->tree.failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        jts_share share = work->original->shares.items[i];
        const view_place *place = &work->places[share.node];
        share.node = place->node;
        share.line = place->visible ? share.line : 0;
        to->shares.items[i] = share;
    }
    to->shares.count = count;
}

static void view_copy_samples(view_work *work)
{
    const jts_profile_data *from = work->from;
    jts_profile *to = work->to;
    if (!JTS_ARRAY_RESERVE(&to->samples, from->sample_count)) {
        to->tree.failed = true;
        return;
    }
    for (size_t i = 0; i < from->sample_count; i++) {
        to->samples.items[i] = from->samples[i];
        to->samples.items[i].node = work->places[from->samples[i].node].node;
    }
    to->samples.count = from->sample_count;
}

static jts_status view_fill(view_work *work)
{
    work->places = calloc(work->from->node_count, sizeof *work->places);
    work->symbols = calloc(work->from->symbol_count, sizeof *work->symbols);
    if (work->places && work->symbols) {
        view_copy_nodes(work);
        if (work->keep & JTS_KEEP_SHARES)
            view_copy_shares(work);
        if (work->keep & JTS_KEEP_SAMPLES)
            view_copy_samples(work);
    } else {
        work->to->tree.failed = true;
    }
    free(work->places);
    free(work->symbols);
    jts_map_free(&work->function_symbol);
    return jts_profile_finish(work->to);
}

/* Turns a finished view's tree upside down. Its symbols keep their weights. */
static jts_status view_invert(jts_profile *view)
{
    jts_tree inverted;
    if (!jts_tree_init(&inverted))
        return JTS_FAIL_MEMORY();
    const jts_profile_node *nodes = view->data.nodes;
    for (uint32_t leaf = 0; leaf < view->data.node_count; leaf++) {
        if (!nodes[leaf].weight.self)
            continue;
        uint32_t place = 0;
        for (uint32_t node = leaf; node; node = nodes[node].parent) {
            place = jts_tree_child(&inverted, place, nodes[node].symbol);
            inverted.nodes.items[place].weight.calls += nodes[leaf].weight.calls;
        }
        inverted.nodes.items[place].weight.self += nodes[leaf].weight.self;
    }
    jts_tree_free(&view->tree);
    view->tree = inverted;
    view->bottom_up = true;
    view->data.nodes = inverted.nodes.items;
    view->data.node_count = inverted.nodes.count;
    return jts_tree_finish(&view->tree);
}

jts_status jts_profile_derive(const jts_profile *profile, const jts_profile_view_options *options,
                              unsigned keep, jts_profile **view)
{
    *view = NULL;
    if (profile->bottom_up)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the profile is a bottom-up view; use its original");
    view_work work = {
        .original = profile, .from = &profile->data, .options = *options, .keep = keep};
    jts_profile_summary summary = profile->data.summary;
    JTS_TRY(jts_profile_create(summary.title, summary.unit, &work.to));
    summary.title = work.to->data.summary.title;
    work.to->data.summary = summary;
    work.to->restricted = profile->restricted || options->token != JTS_TOKEN_NONE;
    const bool sources = keep & JTS_KEEP_SOURCES && !work.to->restricted;
    for (size_t i = 0; sources && i < profile->sources.count; i++) {
        const jts_source_text *source = &profile->sources.items[i];
        jts_profile_add_source(work.to, source->file, source->text, source->size);
    }
    jts_status status = view_fill(&work);
    if (status == JTS_OK && options->bottom_up)
        status = view_invert(work.to);
    if (status == JTS_OK)
        *view = work.to;
    else
        jts_profile_drop(work.to);
    return status;
}

jts_status jts_profile_view(const jts_profile *profile, const jts_profile_view_options *options,
                            jts_profile **view)
{
    static const jts_profile_view_options everything;
    if (view)
        *view = NULL;
    if (!profile || !view)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the profile or the place for its view is NULL");
    options = options ? options : &everything;
    const unsigned all = JTS_KEEP_SHARES | JTS_KEEP_SAMPLES | JTS_KEEP_SOURCES | JTS_KEEP_DEPTH;
    JTS_TRY(jts_profile_derive(profile, options, options->bottom_up ? 0 : all, view));
    (*view)->holders = profile->holders;
    if (profile->holders)
        ++*profile->holders;
    return JTS_OK;
}
