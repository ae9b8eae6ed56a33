/* One line per stack: "root;caller;leaf weight". The format has no escapes. */
#include "base/error.h"
#include "export/formats.h"

static void make_foldable(char *name)
{
    for (char *at = name; *at; at++) {
        if (*at == ';')
            *at = ':';
        else if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = ' ';
    }
    /* Readers would take the "7" of "trace 7" for a count. */
    char *space = strrchr(name, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
}

jts_status jts_export_folded(jts_export *job)
{
    JTS_TRY(jts_names_make(&job->names, job->data->symbols, job->data->symbol_count, true));
    const jts_profile_node *nodes = job->data->nodes;
    for (size_t i = 0; i < job->data->symbol_count; i++)
        make_foldable(jts_texts_at(&job->names, i));

    jts_writer stack = {0};
    size_t ends[JTS_PROFILE_MAX_DEPTH + 1] = {0};
    size_t depth = 0;
    uint32_t node = 0;
    do {
        stack.size = depth ? ends[depth - 1] : 0;
        if (depth > 1)
            jts_put_text(&stack, ";");
        jts_put_piece(&stack, &job->names, nodes[node].symbol);
        ends[depth] = depth ? stack.size : 0;
        if (nodes[node].weight.self) {
            jts_put(&job->out, stack.bytes, stack.size);
            jts_put_text(&job->out, " ");
            jts_put_decimal(&job->out, nodes[node].weight.self);
            jts_put_text(&job->out, "\n");
            jts_export_spill(job);
        }
    } while (stack.status == JTS_OK && (node = jts_tree_next(nodes, node, &depth)));
    const jts_status status = jts_writer_finish(&stack);
    jts_writer_free(&stack);
    return status;
}
