#include "export/hot_lines.h"

#include "base/error.h"
#include "export/json.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_HOT_LINES = 5000,
    CONTEXT_LINES = 2,
    MOST_LINE_BYTES = 240,
    MOST_FILE_BYTES = 64 << 20,
    MOST_BYTES_READ = 512 << 20
};

typedef struct hot_line {
    const char *file;
    uint32_t line;
    uint32_t symbol;
    uint64_t self;
} hot_line;

static int by_position(const void *left, const void *right)
{
    const hot_line *a = left;
    const hot_line *b = right;
    const int files = a->file == b->file ? 0 : strcmp(a->file, b->file);
    if (files || a->line != b->line)
        return files ? files : a->line < b->line ? -1 : 1;
    return (a->symbol > b->symbol) - (a->symbol < b->symbol);
}

static int by_weight(const void *left, const void *right)
{
    const hot_line *a = left;
    const hot_line *b = right;
    return a->self == b->self ? by_position(a, b) : a->self > b->self ? -1 : 1;
}

/* Sums each symbol's lines over its nodes. False if memory is out. */
static bool sum_lines(const jts_profile_data *data, hot_line *lines, size_t *count)
{
    jts_map places = {0};
    bool summed = true;
    for (size_t i = 0; summed && i < data->line_count; i++) {
        const jts_profile_line *line = &data->lines[i];
        const uint32_t symbol = data->nodes[line->node].symbol;
        const uint64_t key = (uint64_t)symbol << 32 | line->line;
        const uint64_t place = jts_map_get(&places, key);
        if (place) {
            lines[place - 1].self += line->self;
        } else {
            lines[*count] = (hot_line){data->symbols[symbol].file, line->line, symbol, line->self};
            summed = jts_map_put(&places, key, ++*count);
        }
    }
    jts_map_free(&places);
    return summed;
}

/* A log may name any path, so this opens nothing but a regular file, and keeps nothing but text.
 * NULL if there is none. */
static char *read_source(const char *path, size_t *size, size_t *budget)
{
    static const char scheme[] = "file://";
    if (strncmp(path, scheme, strlen(scheme)) == 0)
        path += strlen(scheme);
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size <= 0 ||
        (uint64_t)file.st_size > JTS_MIN(*budget, MOST_FILE_BYTES))
        return NULL;
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    *size = (size_t)file.st_size;
    *budget -= *size;
    char *text = malloc(*size);
    if (text && (read(fd, text, *size) != (ssize_t)*size || memchr(text, '\0', *size))) {
        free(text);
        text = NULL;
    }
    close(fd);
    return text;
}

static void put_line_text(jts_writer *out, uint64_t number, const char *text, size_t size)
{
    if (size > MOST_LINE_BYTES)
        for (size = MOST_LINE_BYTES; size && (text[size] & 0xc0) == 0x80;)
            size--;
    jts_put_json(out, json_pack("[Io]", (json_int_t)number, jts_json_text(text, size)));
}

static void put_texts(jts_export *job, const hot_line *line, const hot_line *last, const char *text,
                      size_t size)
{
    const char *end = text + size;
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    const char *separator = "";
    for (uint64_t number = 1; text < end && number <= last->line + (uint64_t)CONTEXT_LINES;
         number++) {
        const char *ending = text;
        while (ending < end && *ending != '\n' && *ending != '\r')
            ending++;
        while (line->line + (uint64_t)CONTEXT_LINES < number)
            line++;
        if (number + CONTEXT_LINES >= line->line) {
            jts_put_text(&job->out, separator);
            put_line_text(&job->out, number, text, (size_t)(ending - text));
            separator = ",";
        }
        text = ending + (ending < end) + (end - ending >= 2 && memcmp(ending, "\r\n", 2) == 0);
    }
}

static const jts_source_text *given_source(const jts_profile *profile, const char *file)
{
    for (size_t i = profile->sources.count; i--;)
        if (strcmp(profile->sources.items[i].file, file) == 0)
            return &profile->sources.items[i];
    return NULL;
}

static void put_file(jts_export *job, const hot_line *first, const hot_line *last, size_t *budget)
{
    jts_put_text(&job->out, "{\"file\":");
    jts_put_json(&job->out, jts_json_string(first->file));
    for (const hot_line *line = first; line <= last; line++)
        jts_put_format(&job->out, "%s[%u,%u,%llu]", line == first ? ",\"ticks\":[" : ",",
                       line->line, line->symbol, (unsigned long long)line->self);
    jts_put_text(&job->out, "],\"text\":[");
    const jts_source_text *given = given_source(job->original, first->file);
    size_t size = given ? given->size : 0;
    char *read = given ? NULL : read_source(first->file, &size, budget);
    if (given || read)
        put_texts(job, first, last, given ? given->text : read, size);
    free(read);
    jts_put_text(&job->out, "]}");
    jts_export_spill(job);
}

jts_status jts_put_hot_lines(jts_export *job)
{
    hot_line *lines = calloc(job->data->line_count + 1, sizeof *lines);
    size_t count = 0;
    if (!lines || !sum_lines(job->data, lines, &count)) {
        free(lines);
        return JTS_FAIL_MEMORY();
    }
    qsort(lines, count, sizeof *lines, by_weight);
    count = JTS_MIN(count, MOST_HOT_LINES);
    qsort(lines, count, sizeof *lines, by_position);
    /* Origins can share a line, and one can give another's file as its own. */
    size_t budget = job->original->restricted ? 0 : MOST_BYTES_READ;
    jts_put_text(&job->out, "[");
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(lines[end].file, lines[first].file) == 0)
            end++;
        jts_put_text(&job->out, first ? "," : "");
        put_file(job, &lines[first], &lines[end - 1], &budget);
    }
    jts_put_text(&job->out, "]");
    free(lines);
    return JTS_OK;
}
