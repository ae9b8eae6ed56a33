#include "reading.h"

#include <stdlib.h>

const char *log_file(const char *text)
{
    const char *path = test_path("v8.log");
    test_write(path, text, strlen(text));
    return path;
}

static void keep_note(const char *text, void *user)
{
    reading *result = user;
    result->notes = test_format("%s%s\n", result->notes, text);
}

reading read_path(const char *path, jts_report_format format, jts_report_options options)
{
    reading result = {.notes = ""};
    options.note = keep_note;
    options.user = &result;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    require(out);
    result.status = jts_report_print(path, format, &options, out);
    fclose(out);
    result.out = test_format("%s", text);
    free(text);
    return result;
}

reading report_with(const char *text, jts_report_options options)
{
    const reading result = read_path(log_file(text), JTS_REPORT_TEXT, options);
    assert_ok(result.status);
    return result;
}

unsigned ticks_in(reading report, const char *section, const char *name)
{
    const char *start = strstr(report.out, test_format(" [%s]:\n", section));
    if (!start)
        fail_with("no section %s in:\n%s", section, report.out);
    const char *end = strstr(start, "\n\n [");
    const char *row = strstr(start, test_format("  %s\n", name));
    if (!row || (end && row > end))
        return 0;
    while (row[-1] != '\n')
        row--;
    return (unsigned)strtoul(row, NULL, 10);
}
