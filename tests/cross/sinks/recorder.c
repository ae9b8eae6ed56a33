/* A collector for Intel's JIT interface that writes every field of every event to $RECORDING. Ids
 * are numbered in the order first seen, since each producer chooses its own. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHUTDOWN = 2, LOAD = 13, UNLOAD = 14, INLINE_LOAD = 16, MOST_IDS = 256 };

typedef struct line {
    unsigned offset, number;
} line;

typedef struct method {
    unsigned id;
    char *name;
    void *address;
    unsigned size, line_count;
    line *lines;
    unsigned class_id;
    char *class_name, *file;
} method;

typedef struct inline_method {
    unsigned id, parent_id;
    char *name;
    void *address;
    unsigned size, line_count;
    line *lines;
    char *class_name, *file;
} inline_method;

static FILE *out;
unsigned recorder_events; /* written down or not */

/* 0 for an id that Intel's manual forbids. */
static unsigned ordinal(unsigned id)
{
    static unsigned seen[MOST_IDS];
    unsigned index = 0;
    while (index + 1 < MOST_IDS && seen[index] && seen[index] != id)
        index++;
    seen[index] = id;
    return id < 1000 ? 0 : index + 1;
}

static void print_method(const method *m)
{
    fprintf(out, " '%s' %jx+%u class %u %s file %s lines", m->name,
            (uintmax_t)(uintptr_t)m->address, m->size, m->class_id,
            m->class_name ? m->class_name : "-", m->file ? m->file : "-");
    for (unsigned i = 0; i < m->line_count; i++)
        fprintf(out, " %u:%u", m->lines[i].offset, m->lines[i].number);
    fputs(m->lines ? "\n" : " -\n", out);
}

unsigned Initialize(void)
{
    const char *path = getenv("RECORDING");
    out = path ? fopen(path, "a") : NULL;
    return 1;
}

unsigned NotifyEvent(unsigned event, void *data)
{
    const inline_method *in = data;
    recorder_events++;
    if (!out)
        return 0;
    if (event == LOAD) {
        fprintf(out, "load %u", ordinal(*(unsigned *)data));
        print_method(data);
    } else if (event == INLINE_LOAD) {
        fprintf(out, "inline %u in %u", ordinal(in->id), ordinal(in->parent_id));
        print_method(&(method){in->id, in->name, in->address, in->size, in->line_count, in->lines,
                               0, in->class_name, in->file});
    } else if (event == UNLOAD) {
        fprintf(out, "unload %u\n", ordinal(*(unsigned *)data));
    } else {
        fprintf(out, event == SHUTDOWN ? "shutdown\n" : "event %u\n", event);
    }
    fflush(out);
    return 1;
}
