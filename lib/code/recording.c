#include "base/error.h"
#include "base/util.h"
#include "code/source.h"
#include "code/state.h"

#include <stdlib.h>

typedef struct recorded_line {
    jts_line line;
    size_t order;
} recorded_line;

/* An inlined function that has been entered and not left. */
typedef struct recorded_scope {
    jts_source *source;
    size_t inlined;
} recorded_scope;

struct jts_recording {
    LIST_ENTRY(jts_recording) link;
    jts_runtime *runtime;
    jts_source *source;
    JTS_ARRAY(recorded_line) lines;
    bool unordered;
    JTS_ARRAY(jts_inlined) inlined; /* each name heads a block that holds the file too */
    JTS_ARRAY(recorded_scope) scopes;
};

static jts_status recording_check_source(const jts_runtime *runtime, const jts_source *source)
{
    if (source && source->runtime != runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "%s is a source of another runtime", source->file);
    return JTS_OK;
}

jts_status jts_recording_start(jts_runtime *runtime, jts_source *source, jts_recording **recording)
{
    if (!runtime || !recording)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the place for the recording is NULL");
    *recording = NULL;
    JTS_TRY(recording_check_source(runtime, source));
    jts_recording *started = calloc(1, sizeof *started);
    if (!started)
        return JTS_FAIL_MEMORY();
    started->runtime = runtime;
    started->source = jts_source_hold(source);
    jts_registry_lock(runtime->registry);
    LIST_INSERT_HEAD(&runtime->registry->recordings, started, link);
    jts_registry_unlock(runtime->registry);
    *recording = started;
    return JTS_OK;
}

static const jts_source *recording_present_source(const jts_recording *recording)
{
    return recording->scopes.count ? recording->scopes.items[recording->scopes.count - 1].source
                                   : recording->source;
}

static jts_status position_to_line(const jts_source *source, uint32_t position, uint32_t *line)
{
    *line = source ? jts_source_line(source, position) : position;
    if (source && !*line)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "position %u is past the end of %s, at %u", position,
                        source->file, source->length);
    return JTS_OK;
}

static bool recording_push_line(jts_recording *recording, uint32_t offset, uint32_t line)
{
    const size_t count = recording->lines.count;
    if (count && offset < recording->lines.items[count - 1].line.offset)
        recording->unordered = true;
    return JTS_ARRAY_PUSH(&recording->lines, (recorded_line){{offset, line}, count});
}

jts_status jts_recording_add(jts_recording *recording, uint32_t offset, uint32_t position)
{
    if (!recording)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the recording is NULL");
    uint32_t line;
    JTS_TRY(position_to_line(recording_present_source(recording), position, &line));
    return recording_push_line(recording, offset, line) ? JTS_OK : JTS_FAIL_MEMORY();
}

static bool inlined_copy_text(jts_inlined *range, const char *name, const char *file)
{
    const size_t name_size = strlen(name) + 1;
    const size_t file_size = file ? strlen(file) + 1 : 0;
    char *block = malloc(name_size + file_size);
    if (!block)
        return false;
    range->name = memcpy(block, name, name_size);
    range->file = file ? memcpy(block + name_size, file, file_size) : NULL;
    return true;
}

jts_status jts_recording_enter(jts_recording *recording, uint32_t offset,
                               const jts_inlined_call *call)
{
    if (!recording || !call || !call->name)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the recording, the inlined call or its name is NULL");
    JTS_TRY(recording_check_source(recording->runtime, call->source));
    jts_inlined range = {.offset = offset, .token = call->token};
    JTS_TRY(position_to_line(call->source, call->position, &range.line));
    JTS_TRY(position_to_line(recording_present_source(recording), call->call_position,
                             &range.call_line));
    const char *file = !call->file && call->source ? call->source->file : call->file;
    if (!JTS_ARRAY_RESERVE(&recording->inlined, recording->inlined.count + 1) ||
        !JTS_ARRAY_RESERVE(&recording->scopes, recording->scopes.count + 1) ||
        !JTS_ARRAY_RESERVE(&recording->lines, recording->lines.count + 1) ||
        !inlined_copy_text(&range, call->name, file))
        return JTS_FAIL_MEMORY();
    recording->scopes.items[recording->scopes.count++] =
        (recorded_scope){jts_source_hold(call->source), recording->inlined.count};
    recording->inlined.items[recording->inlined.count++] = range;
    (void)recording_push_line(recording, offset, range.line);
    return JTS_OK;
}

jts_status jts_recording_leave(jts_recording *recording, uint32_t offset)
{
    if (!recording || !recording->scopes.count)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "there is no inlined function to leave");
    const recorded_scope scope = recording->scopes.items[recording->scopes.count - 1];
    jts_inlined *range = &recording->inlined.items[scope.inlined];
    if (offset < range->offset)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "inlined '%s' starts at offset %u, so it cannot end at %u", range->name,
                        range->offset, offset);
    if (!recording_push_line(recording, offset, range->call_line))
        return JTS_FAIL_MEMORY();
    range->size = offset - range->offset;
    recording->scopes.count--;
    jts_source_remove(scope.source);
    return JTS_OK;
}

static int compare_recorded_lines(const void *left, const void *right)
{
    const recorded_line *a = left;
    const recorded_line *b = right;
    if (a->line.offset != b->line.offset)
        return a->line.offset < b->line.offset ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* Keeps only the entries that change the line of some byte. */
static size_t recording_list_lines(jts_recording *recording, size_t code_size, jts_line *lines)
{
    const recorded_line *all = recording->lines.items;
    const size_t total = recording->lines.count;
    if (recording->unordered)
        qsort(recording->lines.items, total, sizeof *all, compare_recorded_lines);
    size_t count = 0;
    for (size_t i = 0; i < total; i++) {
        const jts_line entry = all[i].line;
        const bool empty =
            entry.offset == code_size || (i + 1 < total && all[i + 1].line.offset == entry.offset);
        if (!empty && (!count || lines[count - 1].line != entry.line || entry.offset > code_size))
            lines[count++] = entry;
    }
    return count;
}

/* An inlined function may have come to no code at all. */
static void recording_drop_empty_ranges(jts_recording *recording)
{
    size_t kept = 0;
    for (size_t i = 0; i < recording->inlined.count; i++) {
        if (recording->inlined.items[i].size)
            recording->inlined.items[kept++] = recording->inlined.items[i];
        else
            free((char *)recording->inlined.items[i].name);
    }
    recording->inlined.count = kept;
}

static jts_status recording_register(jts_recording *recording, jts_code code)
{
    if (recording->scopes.count)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "inlined '%s' was entered and never left",
                        recording->inlined.items[recording->scopes.items[0].inlined].name);
    if (code.line_count || code.inlined_count)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "code that ends a recording cannot have its own tables");
    jts_line *lines = calloc(recording->lines.count + 1, sizeof *lines);
    if (!lines)
        return JTS_FAIL_MEMORY();
    recording_drop_empty_ranges(recording);
    code.lines = lines;
    code.line_count = recording_list_lines(recording, code.size, lines);
    code.inlined = recording->inlined.items;
    code.inlined_count = recording->inlined.count;
    if (!code.file && recording->source)
        code.file = recording->source->file;
    const jts_status status = jts_code_added(recording->runtime, &code);
    free(lines);
    return status;
}

jts_status jts_recording_end(jts_recording *recording, const jts_code *code)
{
    const jts_status status = recording && code
                                  ? recording_register(recording, *code)
                                  : JTS_FAIL(JTS_ERR_ARGUMENT, "the recording or the code is NULL");
    jts_recording_abandon(recording);
    return status;
}

void jts_recording_abandon(jts_recording *recording)
{
    if (!recording)
        return;
    jts_registry_lock(recording->runtime->registry);
    LIST_REMOVE(recording, link);
    jts_registry_unlock(recording->runtime->registry);
    jts_source_remove(recording->source);
    for (size_t i = 0; i < recording->scopes.count; i++)
        jts_source_remove(recording->scopes.items[i].source);
    for (size_t i = 0; i < recording->inlined.count; i++)
        free((char *)recording->inlined.items[i].name);
    free(recording->scopes.items);
    free(recording->inlined.items);
    free(recording->lines.items);
    free(recording);
}

void jts_recordings_free(jts_runtime *runtime)
{
    for (jts_recording *recording = LIST_FIRST(&runtime->registry->recordings), *next; recording;
         recording = next) {
        next = LIST_NEXT(recording, link);
        jts_recording_abandon(recording);
    }
}
