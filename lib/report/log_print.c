/* The text report, in the layout of V8's tick processor. */
#include "base/error.h"
#include "report/callers.h"
#include "report/log.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_LEVELS = 6 };
_Static_assert((int)JTS_LOG_MAX_FRAMES <= JTS_CALLERS_MAX_CHAIN, "every stack fits in a chain");

typedef struct listed_row {
    uint64_t ticks;
    const char *name;
    uint32_t node;
} listed_row;

typedef struct text_report {
    jts_log *log;
    unsigned levels;
    jts_callers callers;   /* bottom up, over rows, and no deeper than is printed */
    jts_tree entry_points; /* one level */
    /* A stack of sorted lists, one for each level that is being printed. */
    JTS_ARRAY(listed_row) listed;
    jts_writer text;
} text_report;

typedef struct section_titles {
    const char *generated, *native, *entry_points, *entry_columns;
} section_titles;

/* The outermost symbol of the innermost run of native frames, if something called it. */
static uint32_t find_entry_point(const jts_log *log, const jts_log_tick *tick)
{
    const jts_row *rows = log->rows.list.items;
    const jts_section first = rows[tick->frames[0].row].section;
    if (first != JTS_SECTION_NATIVE && first != JTS_SECTION_LIBRARY)
        return JTS_ROW_UNKNOWN;
    uint32_t outermost = JTS_ROW_UNKNOWN;
    for (size_t i = 0; i < tick->depth; i++) {
        const uint32_t row = tick->frames[i].row;
        if (rows[row].section == JTS_SECTION_NATIVE)
            outermost = row;
        else if (outermost && !(log->is_2014 && row == JTS_ROW_UNKNOWN))
            return outermost;
    }
    return JTS_ROW_UNKNOWN;
}

static jts_status count_tick(jts_log *log, const jts_log_tick *tick)
{
    text_report *report = log->user;
    uint32_t chain[JTS_LOG_MAX_FRAMES];
    uint32_t level = 0;
    for (size_t i = 0; i < tick->depth && level < report->levels; i++) {
        const uint32_t row = tick->frames[i].row;
        if ((row != JTS_ROW_UNKNOWN || !i) && !log->rows.list.items[row].hidden)
            chain[level++] = row;
    }
    JTS_TRY(jts_callers_add(&report->callers, chain, level));

    const uint32_t entry_point = find_entry_point(log, tick);
    if (entry_point) {
        const uint32_t node = jts_tree_child(&report->entry_points, 0, entry_point);
        report->entry_points.nodes.items[node].weight.self++;
    }
    return JTS_OK;
}

static int compare_listed(const void *left, const void *right)
{
    const listed_row *a = left;
    const listed_row *b = right;
    if (a->ticks != b->ticks)
        return a->ticks > b->ticks ? -1 : 1;
    return jts_compare_utf16(b->name, a->name);
}

static jts_section section_of(const text_report *report, const jts_profile_node *node)
{
    return report->log->rows.list.items[node->symbol].section;
}

/* Pushes the children that are in `section`, if one is given, and reach the cutoff of `base`, if
 * that is not 0. Returns where the list starts. */
static size_t push_children(text_report *report, const jts_tree *tree, uint32_t parent,
                            jts_section section, uint64_t base)
{
    const size_t first = report->listed.count;
    const jts_profile_node *nodes = tree->nodes.items;
    for (uint32_t node = nodes[parent].first_child; node; node = nodes[node].next_sibling) {
        const uint64_t ticks = nodes[node].weight.total;
        if (base && !jts_callers_is_printed(ticks, base))
            break;
        if (section && section != section_of(report, &nodes[node]))
            continue;
        const listed_row row = {ticks, jts_rows_display(&report->log->rows, nodes[node].symbol),
                                node};
        report->log->rows.failed |= !JTS_ARRAY_PUSH(&report->listed, row);
    }
    if (report->listed.count > first)
        qsort(report->listed.items + first, report->listed.count - first, sizeof(listed_row),
              compare_listed);
    return first;
}

static uint64_t section_ticks(const text_report *report, jts_section section)
{
    const jts_profile_node *nodes = report->callers.tree.nodes.items;
    uint64_t ticks = 0;
    for (uint32_t node = nodes[0].first_child; node; node = nodes[node].next_sibling)
        ticks += section_of(report, &nodes[node]) == section ? nodes[node].weight.total : 0;
    return ticks;
}

/* A NULL `second_base` leaves its column blank. */
static void put_row(jts_writer *out, const char *name, uint64_t ticks, uint64_t base,
                    const uint64_t *second_base)
{
    jts_put_format(out, "  %5" PRIu64 "  ", ticks);
    jts_put_percent(out, (double)(ticks * 100) / (double)base);
    jts_put_text(out, "  ");
    if (second_base)
        jts_put_percent(out, (double)(ticks * 100) / (double)*second_base);
    jts_put_text(out, second_base ? "  " : "        ");
    jts_put_printable(out, name);
    jts_put_text(out, "\n");
}

static void put_title(jts_writer *out, const char *title, const char *columns)
{
    jts_put_format(out, "\n [%s]:\n   ticks %s   name\n", title, columns);
}

static void put_list(text_report *report, const jts_tree *tree, jts_section section, uint64_t base,
                     const uint64_t *second_base)
{
    push_children(report, tree, 0, section, 0);
    for (size_t i = 0; i < report->listed.count; i++)
        put_row(&report->text, report->listed.items[i].name, report->listed.items[i].ticks, base,
                second_base);
    report->listed.count = 0;
}

static void put_callers(text_report *report, uint32_t parent, uint64_t base, int level)
{
    jts_writer *out = &report->text;
    const size_t first =
        push_children(report, &report->callers.tree, parent, JTS_SECTION_NONE, base);
    for (size_t i = first; i < report->listed.count; i++) {
        const listed_row row = report->listed.items[i];
        jts_put_format(out, "  %5" PRIu64 "  ", row.ticks);
        jts_put_percent(out, (double)row.ticks / (double)base * 100);
        jts_put_format(out, "%*s", 2 + 2 * level, "");
        jts_put_printable(out, row.name);
        jts_put_text(out, "\n");
        put_callers(report, row.node, row.ticks, level + 1);
        jts_put_text(out, level ? "" : "\n");
    }
    report->listed.count = first;
}

static void put_rate(jts_writer *out, const jts_log *log)
{
    const __typeof__(log->extras.totals) *totals = &log->extras.totals;
    const double samples = (double)totals->ticks + (double)totals->lost_ticks;
    const bool is_wall = totals->clock == JTS_CLOCK_WALL;
    const uint64_t span_us = is_wall ? totals->time_us : totals->cpu_us;
    if (totals->clock == JTS_CLOCK_INSTRUCTIONS)
        jts_put_format(out, "Sampled every %" PRIu64 " instructions", log->interval_us);
    else if (totals->clock == JTS_CLOCK_NONE)
        jts_put_text(out, "Sampled by the embedder");
    else if (span_us)
        jts_put_format(out, "Rate reached: %.0f Hz of %s time (asked for %.6g Hz%s)",
                       samples * 1e6 / (double)span_us, is_wall ? "wall-clock" : "CPU",
                       1e6 / (double)log->interval_us, is_wall ? " a thread" : "");
    else
        jts_put_text(out, "Rate reached: unknown");
}

static void put_sampling(jts_writer *out, const jts_log *log)
{
    uint64_t truncated = 0;
    for (size_t i = 0; i < JTS_TRUNCATION_COUNT; i++)
        truncated += log->extras.truncated[i];
    put_rate(out, log);
    jts_put_format(out, "; %" PRIu64 " lost, %" PRIu64 " truncated", log->extras.totals.lost_ticks,
                   truncated);
    const char *separator = " (";
    for (size_t i = 0; i < JTS_TRUNCATION_COUNT; i++) {
        if (log->extras.truncated[i]) {
            jts_put_format(out, "%s%" PRIu64 " %s", separator, log->extras.truncated[i],
                           jts_log_truncations[i]);
            separator = ", ";
        }
    }
    jts_put_text(out, truncated ? ").\n" : ".\n");
}

static uint64_t base_ticks(const jts_log *log)
{
    return log->ticks.total - (log->options->ignore_unknown ? log->ticks.unaccounted : 0);
}

static void put_sections(text_report *report, const section_titles *titles, bool only_summary)
{
    static const char columns[] = " total  nonlib";
    const jts_log *log = report->log;
    jts_writer *out = &report->text;
    const uint64_t total = base_ticks(log);
    const uint64_t in_libraries = section_ticks(report, JTS_SECTION_LIBRARY);
    const uint64_t nonlib = total - in_libraries;
    if (!only_summary) {
        put_title(out, "Shared libraries", columns);
        put_list(report, &report->callers.tree, JTS_SECTION_LIBRARY, total, NULL);
        put_title(out, titles->generated, columns);
        put_list(report, &report->callers.tree, JTS_SECTION_GENERATED, total, &nonlib);
        put_title(out, titles->native, columns);
        put_list(report, &report->callers.tree, JTS_SECTION_NATIVE, total, &nonlib);
    }
    put_title(out, "Summary", columns);
    put_row(out, titles->generated, section_ticks(report, JTS_SECTION_GENERATED), total, &nonlib);
    put_row(out, titles->native, section_ticks(report, JTS_SECTION_NATIVE), total, &nonlib);
    put_row(out, "GC", log->ticks.gc, total, &nonlib);
    put_row(out, "Shared libraries", in_libraries, total, NULL);
    if (log->ticks.unaccounted && !log->options->ignore_unknown)
        put_row(out, "Unaccounted", log->ticks.unaccounted, total, NULL);
    if (only_summary)
        return;

    put_title(out, titles->entry_points, titles->entry_columns);
    put_list(report, &report->entry_points, JTS_SECTION_NONE,
             report->entry_points.nodes.items[0].weight.total, &total);
    jts_put_text(out, "\n [Bottom up (heavy) profile]:\n"
                      "  Note: percentage shows a share of a particular caller in the total\n"
                      "  amount of its parent calls.\n"
                      "  Callers occupying less than 1.0% are not shown.\n\n"
                      "   ticks parent  name\n");
    put_callers(report, 0, total, 0);
}

static jts_status print_report(text_report *report, bool only_summary, FILE *out)
{
    static const jts_log_listener listener = {.tick = count_tick};
    static const section_titles v8 = {"JavaScript", "C++", "C++ entry points", "   cpp   total"};
    static const section_titles ours = {"Generated code", "Native code", "Native entry points",
                                        "native   total"};
    jts_log *log = report->log;
    if (!jts_tree_init(&report->callers.tree) || !jts_tree_init(&report->entry_points))
        return JTS_FAIL_MEMORY();
    JTS_TRY(jts_log_run(log, &listener, report));
    JTS_TRY(jts_callers_finish(&report->callers, base_ticks(log)));
    JTS_TRY(jts_tree_finish(&report->entry_points));

    jts_put_text(&report->text, "Statistical profiling result from ");
    jts_put_printable(&report->text, log->records.in->name);
    jts_put_format(&report->text,
                   ", (%" PRIu64 " ticks, %" PRIu64 " unaccounted, %" PRIu64 " excluded).\n",
                   log->ticks.total, log->ticks.unaccounted, log->ticks.excluded);
    if (log->is_ours)
        put_sampling(&report->text, log);
    if (log->ticks.total)
        put_sections(report, log->is_ours ? &ours : &v8, only_summary);
    return log->rows.failed ? JTS_FAIL_MEMORY() : jts_report_flush(&report->text, out);
}

jts_status jts_log_print(jts_log *log, jts_report_format format, FILE *out)
{
    const bool only_summary = format == JTS_REPORT_SUMMARY;
    const unsigned levels = log->options->levels ? log->options->levels : DEFAULT_LEVELS;
    text_report report = {.log = log, .levels = only_summary ? 1 : levels};
    const jts_status status = print_report(&report, only_summary, out);
    jts_callers_free(&report.callers);
    jts_tree_free(&report.entry_points);
    free(report.listed.items);
    jts_writer_free(&report.text);
    return status;
}
