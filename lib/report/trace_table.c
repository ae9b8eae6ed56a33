/* The text report of a trace or of counts: a row for each function, and then its callers. */
#include "report/trace_views.h"

#include "base/error.h"
#include "report/text.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct function_row {
    uint32_t symbol;
    uint32_t rank;
    size_t name; /* in the table's names, until `text` is set */
    const char *text;
    jts_weight weight; /* in ticks */
    uint64_t unwound;
    /* The edge last used, since most calls repeat it. */
    uint32_t last_caller;
    uint32_t last_edge;
} function_row;

typedef struct call_edge {
    uint32_t callee; /* symbols, and then ranks */
    uint32_t caller;
    uint64_t calls;
} call_edge;

typedef struct call_table {
    JTS_ARRAY(function_row) rows; /* by symbol, and then by rank */
    JTS_ARRAY(call_edge) edges;
    jts_map edge_index; /* from 1 */
    jts_writer names;
    jts_writer text;
    jts_weight sum;
} call_table;

static jts_status find_edge(call_table *table, uint32_t callee, uint32_t caller)
{
    while (table->rows.count <= JTS_MAX(callee, caller))
        if (!JTS_ARRAY_PUSH(&table->rows, (function_row){.symbol = (uint32_t)table->rows.count}))
            return JTS_FAIL_MEMORY();
    const uint64_t key = (uint64_t)callee << 32 | caller;
    uint64_t edge = jts_map_get(&table->edge_index, key);
    if (!edge) {
        edge = table->edges.count + 1;
        if (!JTS_ARRAY_PUSH(&table->edges, (call_edge){callee, caller, 0}) ||
            !jts_map_put(&table->edge_index, key, edge))
            return JTS_FAIL_MEMORY();
    }
    table->rows.items[callee].last_caller = caller;
    table->rows.items[callee].last_edge = (uint32_t)edge;
    return JTS_OK;
}

static inline jts_status count_calls(jts_trace_reader *reader, uint32_t callee, uint32_t caller,
                                     uint64_t calls)
{
    call_table *table = reader->user;
    if (callee >= table->rows.count || !table->rows.items[callee].last_edge ||
        table->rows.items[callee].last_caller != caller)
        JTS_TRY(find_edge(table, callee, caller));
    function_row *row = &table->rows.items[callee];
    row->weight.calls += calls;
    table->edges.items[row->last_edge - 1].calls += calls;
    return JTS_OK;
}

static jts_status count_entry(jts_trace_reader *reader, jts_traced_call *call,
                              const jts_traced_call *caller)
{
    return count_calls(reader, call->symbol, caller->symbol, 1);
}

static jts_status time_exit(jts_trace_reader *reader, const jts_traced_call *call, uint64_t end,
                            bool returned)
{
    function_row *row = &((call_table *)reader->user)->rows.items[call->symbol];
    row->weight.self += end - call->start - call->in_callees;
    row->weight.total += call->outermost ? end - call->start : 0;
    row->unwound += !returned;
    return JTS_OK;
}

static int heavier_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right)
{
    const function_row *a = left;
    const function_row *b = right;
    int order = heavier_first(a->weight.self, b->weight.self);
    order = order ? order : heavier_first(a->weight.calls, b->weight.calls);
    return order ? order : strcmp(a->text, b->text);
}

static int compare_edges(const void *left, const void *right)
{
    const call_edge *a = left;
    const call_edge *b = right;
    int order = heavier_first(b->callee, a->callee);
    order = order ? order : heavier_first(a->calls, b->calls);
    return order ? order : heavier_first(b->caller, a->caller);
}

static jts_status rank_rows(call_table *table, const jts_trace_reader *reader)
{
    function_row *rows = table->rows.items;
    if (!table->edges.count)
        return JTS_OK;
    for (size_t i = 0; i < table->rows.count; i++) {
        rows[i].name = table->names.size;
        jts_put_traced_name(&table->names, reader, rows[i].symbol);
        table->sum.self += rows[i].weight.self;
        table->sum.calls += rows[i].weight.calls;
    }
    JTS_TRY(jts_writer_finish(&table->names));
    for (size_t i = 0; i < table->rows.count; i++)
        rows[i].text = (const char *)table->names.bytes + rows[i].name;
    qsort(rows, table->rows.count, sizeof *rows, compare_rows);

    /* `rank` is by symbol, wherever the rows now stand. */
    for (size_t i = 0; i < table->rows.count; i++)
        rows[rows[i].symbol].rank = (uint32_t)i;
    for (call_edge *edge = table->edges.items; edge < table->edges.items + table->edges.count;
         edge++)
        *edge = (call_edge){rows[edge->callee].rank, rows[edge->caller].rank, edge->calls};
    qsort(table->edges.items, table->edges.count, sizeof *table->edges.items, compare_edges);
    return JTS_OK;
}

static void put_time(call_table *table, const jts_trace_reader *reader, uint64_t ticks)
{
    jts_put_format(&table->text, "  %12.3f  ", (double)jts_trace_ns(reader, ticks) / 1e6);
    jts_put_percent(&table->text,
                    table->sum.self ? (double)ticks * 100 / (double)table->sum.self : 0);
}

static void put_function_rows(call_table *table, const jts_trace_reader *reader)
{
    jts_writer *text = &table->text;
    jts_put_format(text, "\n [Functions]:\n%14s%s  name\n", "calls",
                   reader->entries ? "       self ms    self      total ms   total" : "");
    for (const function_row *row = table->rows.items; row < table->rows.items + table->rows.count;
         row++) {
        if (!row->weight.calls)
            continue;
        jts_put_format(text, "%14" PRIu64, row->weight.calls);
        if (reader->entries) {
            put_time(table, reader, row->weight.self);
            put_time(table, reader, row->weight.total);
        }
        jts_put_text(text, "  ");
        jts_put_printable(text, row->text);
        jts_put_format(text, row->unwound ? "  (%" PRIu64 " did not return)\n" : "\n",
                       row->unwound);
    }
}

static void put_caller_row(jts_writer *text, uint64_t calls, const char *indent,
                           const function_row *row)
{
    jts_put_format(text, "%14" PRIu64 "  %s", calls, indent);
    jts_put_printable(text, row->text);
    jts_put_text(text, "\n");
}

static void put_callers(call_table *table)
{
    jts_put_format(&table->text, "\n [Callers]:\n%14s  name\n", "calls");
    for (size_t i = 0; i < table->edges.count; i++) {
        const call_edge *edge = &table->edges.items[i];
        const function_row *callee = &table->rows.items[edge->callee];
        if (i == 0 || edge[-1].callee != edge->callee) {
            jts_put_text(&table->text, i ? "\n" : "");
            put_caller_row(&table->text, callee->weight.calls, "", callee);
        }
        put_caller_row(&table->text, edge->calls, "  ", &table->rows.items[edge->caller]);
    }
}

static jts_status print_calls(call_table *table, jts_trace_reader *reader, bool only_summary,
                              FILE *out)
{
    static const jts_trace_visitor visitor = {count_entry, time_exit, count_calls};
    JTS_TRY(jts_trace_read(reader, &visitor));
    JTS_TRY(rank_rows(table, reader));

    jts_writer *text = &table->text;
    jts_put_text(text,
                 reader->counted && !reader->entries ? "Call counts from " : "Call trace from ");
    jts_put_printable(text, reader->in->name);
    jts_put_format(text, ", (%" PRIu64 " call%s, %" PRIu64 " thread%s", table->sum.calls,
                   jts_plural(table->sum.calls), reader->thread_count,
                   jts_plural(reader->thread_count));
    if (reader->entries)
        jts_put_format(text, ", %.3f ms in calls",
                       (double)jts_trace_ns(reader, table->sum.self) / 1e6);
    jts_put_format(text, ", %" PRIu64 " events lost).\n", reader->header.lost);
    if (table->edges.count && !only_summary) {
        put_function_rows(table, reader);
        put_callers(table);
    }
    return jts_report_flush(text, out);
}

jts_status jts_trace_print_table(jts_trace_reader *reader, bool only_summary, FILE *out)
{
    call_table table = {0};
    reader->user = &table;
    const jts_status status = print_calls(&table, reader, only_summary, out);
    reader->user = NULL;
    free(table.rows.items);
    free(table.edges.items);
    jts_map_free(&table.edge_index);
    jts_writer_free(&table.names);
    jts_writer_free(&table.text);
    return status;
}
