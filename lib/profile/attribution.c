/* Decides which node and line a tick belongs to. */
#include "profile/profile.h"

static uint32_t attribute_named(jts_profile *profile, uint32_t parent, jts_named *named)
{
    if (named->profile != profile->serial) {
        named->index = jts_profile_symbol(profile, &named->symbol);
        named->profile = profile->serial;
    }
    return jts_tree_child(&profile->tree, parent, named->index);
}

static uint32_t attribute_frame(jts_profile *profile, uint32_t parent,
                                const jts_resolved_frame *frame)
{
    jts_code_entry *code = frame->code;
    uint32_t node = attribute_named(profile, parent, &code->named);
    if (!code->inlined_count)
        return node;
    uint32_t ranges[JTS_INLINED_MAX_DEPTH];
    size_t count = 0;
    for (uint32_t range = jts_code_entry_inline(code, frame->address);
         range && count < JTS_INLINED_MAX_DEPTH; range = code->inlined[range - 1].outer)
        ranges[count++] = range - 1;
    while (count)
        node = attribute_named(profile, node, &code->inlined[ranges[--count]].named);
    return node;
}

/* How many of the innermost frames the tick's callback stands for. */
static size_t attribute_callback_depth(const jts_resolved_tick *tick)
{
    size_t depth = 0;
    for (; tick->callback && depth < tick->depth; depth++) {
        const jts_code_entry *code = tick->frames[depth].code;
        if (code && code != tick->callback && code->named.symbol.kind != JTS_SYMBOL_NATIVE)
            break;
    }
    return depth;
}

static uint32_t attribute_stack(jts_profile *profile, const jts_resolved_tick *tick, uint32_t *line)
{
    static const jts_symbol unresolved = {
        .name = "(unresolved function)", .kind = JTS_SYMBOL_SPECIAL, .token = JTS_TOKEN_INHERIT};
    uint32_t node = 0;
    const size_t innermost = attribute_callback_depth(tick);
    for (size_t i = tick->depth; i-- > innermost;)
        if (tick->frames[i].code)
            node = attribute_frame(profile, node, &tick->frames[i]);
    if (tick->callback)
        return attribute_named(profile, node, &tick->callback->named);

    const jts_resolved_frame *top = tick->frames;
    if (!top->code)
        return jts_tree_child(&profile->tree, node, jts_profile_symbol(profile, &unresolved));
    *line = jts_code_entry_line(top->code, top->address);
    return node;
}

static uint32_t attribute_outermost(const jts_profile_node *nodes, uint32_t node)
{
    while (nodes[node].parent)
        node = nodes[node].parent;
    return node;
}

/* NULL if the tick belongs to its stack. */
static const char *attribute_state(const jts_resolved_tick *tick)
{
    switch (tick->state) {
    case JTS_STATE_GC:
        return "(garbage collector)";
    case JTS_STATE_IDLE:
        return "(idle)";
    case JTS_STATE_GENERATED:
    case JTS_STATE_EXTERNAL:
        return tick->depth || tick->callback ? NULL : JTS_NAME_PROGRAM;
    default:
        return JTS_NAME_PROGRAM;
    }
}

void jts_profile_add_tick(jts_profile *profile, const jts_resolved_tick *tick)
{
    const char *state = attribute_state(tick);
    uint32_t line = 0;
    const uint32_t node =
        state ? jts_profile_special(profile, 0, state) : attribute_stack(profile, tick, &line);
    profile->tree.nodes.items[node].weight.self++;
    jts_profile_add_share(profile, (jts_share){node, line, tick->thread, 1});
    if (tick->truncated)
        jts_profile_add_orphan(profile, attribute_outermost(profile->tree.nodes.items, node));
    profile->data.summary.truncated += tick->truncated;
    if (profile->keep_samples)
        jts_profile_add_sample(profile, (jts_profile_sample){tick->time_ns, tick->thread, node});
}
