/* Writes a report as a table, as TAP version 13, or as JUnit XML. */
#include "base/error.h"
#include "base/utf8.h"
#include "base/util.h"

#include <jitscope/check.h>

#include <inttypes.h>

typedef struct output_counts {
    size_t of[JTS_CHECK_NOT_CHECKED + 1];
} output_counts;

/* Results that follow each other, for one ISA on one runner. */
typedef struct output_target {
    const jts_check_result *first, *end;
    char name[32];
} output_target;

static bool output_next_target(const jts_check_report *report, output_target *target)
{
    const jts_check_result *first = target->end ? target->end : report->items;
    if (!report->count || first == report->items + report->count)
        return false;
    const jts_check_result *end = first;
    while (end < report->items + report->count && end->isa == first->isa &&
           end->simulated == first->simulated)
        end++;
    *target = (output_target){.first = first, .end = end};
    snprintf(target->name, sizeof target->name, "%s %s", jts_isa_describe(first->isa)->name,
             first->simulated ? "simulated" : "native");
    return true;
}

/* Of one check, or with NULL of all. */
static output_counts output_count(const output_target *target, const char *check)
{
    output_counts counts = {0};
    for (const jts_check_result *result = target->first; result < target->end; result++)
        if (!check || !strcmp(result->check, check))
            counts.of[result->verdict]++;
    return counts;
}

/* A port's name, or a message of its own, cannot start a line or a directive. */
static void output_text(FILE *file, const char *text, const char *line_break, bool escapes_hash)
{
    for (; *text; text++) {
        if (*text == '\n')
            fputs(line_break, file);
        else if (escapes_hash && (*text == '#' || *text == '\\'))
            fprintf(file, "\\%c", *text);
        else
            fputc((unsigned char)*text < ' ' || *text == '\x7f' ? '?' : *text, file);
    }
}

/* The first result of `check`, with that verdict if it is not negative. */
static const jts_check_result *output_find(const output_target *target, const char *check,
                                           int verdict)
{
    for (const jts_check_result *result = target->first; result < target->end; result++)
        if (!strcmp(result->check, check) && (verdict < 0 || (int)result->verdict == verdict))
            return result;
    return NULL;
}

static void table_put_failures(FILE *file, const output_target *target, const char *check)
{
    for (const jts_check_result *result = target->first; result < target->end; result++) {
        if (result->verdict != JTS_CHECK_FAILED || strcmp(result->check, check) != 0)
            continue;
        fputs("      ", file);
        output_text(file, result->port, " ", false);
        fputs(": ", file);
        output_text(file, result->detail, "\n        ", false);
        fprintf(file, "\n        repeat with --only %s --seed %" PRIu64 "\n", check, result->seed);
    }
}

static void table_put_row(FILE *file, const output_target *target, const char *check)
{
    const output_counts counts = output_count(target, check);
    const size_t passed = counts.of[JTS_CHECK_PASSED], failed = counts.of[JTS_CHECK_FAILED];
    const size_t unchecked = counts.of[JTS_CHECK_NOT_CHECKED], all = passed + failed + unchecked;
    fprintf(file, "  %-22s%s", check, failed ? "FAIL" : passed ? "pass" : "not checked");
    if (all > 1 && (failed || passed))
        fprintf(file, "  %zu of %zu ports%s", failed ? failed : passed, all, unchecked ? "; " : "");
    if (unchecked && (failed || passed))
        fprintf(file, "%zu not checked", unchecked);
    if (unchecked)
        fprintf(file, ": %s", output_find(target, check, JTS_CHECK_NOT_CHECKED)->detail);
    fputc('\n', file);
    table_put_failures(file, target, check);
}

static void table_put(const jts_check_report *report, FILE *file)
{
    output_counts total = {0};
    for (output_target target = {0}; output_next_target(report, &target);) {
        fprintf(file, "%s\n", target.name);
        for (const jts_check_result *result = target.first; result < target.end; result++) {
            total.of[result->verdict]++;
            if (output_find(&target, result->check, -1) == result)
                table_put_row(file, &target, result->check);
        }
        fputc('\n', file);
    }
    fprintf(file, "%zu passed, %zu failed, %zu not checked\n", total.of[JTS_CHECK_PASSED],
            total.of[JTS_CHECK_FAILED], total.of[JTS_CHECK_NOT_CHECKED]);
}

static void tap_put_result(FILE *file, size_t number, const output_target *target,
                           const jts_check_result *result)
{
    const bool failed = result->verdict == JTS_CHECK_FAILED;
    fprintf(file, "%sok %zu - %s, ", failed ? "not " : "", number, target->name);
    output_text(file, result->port, " ", true);
    fprintf(file, ": %s", result->check);
    if (result->verdict == JTS_CHECK_NOT_CHECKED)
        fprintf(file, " # SKIP not checked: %s", result->detail);
    if (failed) {
        fputs("\n  ---\n  message: |\n    ", file);
        output_text(file, result->detail, "\n    ", false);
        fprintf(file, "\n  seed: %" PRIu64 "\n  ...", result->seed);
    }
    fputc('\n', file);
}

static void tap_put(const jts_check_report *report, FILE *file)
{
    fprintf(file, "TAP version 13\n1..%zu\n", report->count);
    for (output_target target = {0}; output_next_target(report, &target);)
        for (const jts_check_result *result = target.first; result < target.end; result++)
            tap_put_result(file, (size_t)(result - report->items) + 1, &target, result);
}

static void junit_put_text(FILE *file, const char *text)
{
    while (*text) {
        const size_t size = jts_utf8_length((const uint8_t *)text, strlen(text));
        if (strchr("<>&\"\n", *text))
            fprintf(file, "&#%d;", *text);
        else if (!size || (unsigned char)*text < ' ')
            fputc('?', file);
        else
            fwrite(text, 1, size, file);
        text += size ? size : 1;
    }
}

static void junit_put_case(FILE *file, const jts_check_result *result)
{
    fputs("    <testcase classname=\"", file);
    junit_put_text(file, result->port);
    fprintf(file, "\" name=\"%s\">", result->check);
    if (result->verdict != JTS_CHECK_PASSED) {
        const bool failed = result->verdict == JTS_CHECK_FAILED;
        fputs(failed ? "<failure message=\"" : "<skipped message=\"not checked: ", file);
        junit_put_text(file, result->detail);
        if (failed)
            fprintf(file, "\">repeat with --only %s --seed %" PRIu64 "</failure>", result->check,
                    result->seed);
        else
            fputs("\"/>", file);
    }
    fputs("</testcase>\n", file);
}

static void junit_put(const jts_check_report *report, FILE *file)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"jitscope check\">\n",
          file);
    for (output_target target = {0}; output_next_target(report, &target);) {
        const output_counts counts = output_count(&target, NULL);
        fprintf(file, "  <testsuite name=\"%s\" tests=\"%td\" failures=\"%zu\" skipped=\"%zu\">\n",
                target.name, target.end - target.first, counts.of[JTS_CHECK_FAILED],
                counts.of[JTS_CHECK_NOT_CHECKED]);
        for (const jts_check_result *result = target.first; result < target.end; result++)
            junit_put_case(file, result);
        fputs("  </testsuite>\n", file);
    }
    fputs("</testsuites>\n", file);
}

jts_status jts_check_write(const jts_check_report *report, jts_check_format format, FILE *file)
{
    static void (*const writers[])(const jts_check_report *, FILE *) = {
        [JTS_CHECK_TABLE] = table_put, [JTS_CHECK_TAP] = tap_put, [JTS_CHECK_JUNIT] = junit_put};
    if (!report || !file)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the report or the file is NULL");
    if ((size_t)format >= JTS_COUNT(writers))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "%d is not a jts_check_format", format);
    writers[format](report, file);
    return fflush(file) || ferror(file) ? JTS_FAIL_SYSTEM("cannot write the report") : JTS_OK;
}
