#include "sink/spans.h"

#include "base/util.h"

void jts_spans_begin(jts_spans *spans, const jts_code *code, const jts_inlined *within)
{
    spans->code = code;
    spans->depth = 0;
    spans->end = within ? within->offset : 0;
    spans->limit = within ? within->offset + within->size : code->size;
    spans->next_inlined = within ? (size_t)(within - code->inlined) + 1 : 0;
    spans->own_line = within ? within->line : code->line;
    spans->next_line = 0;
    for (size_t step = code->line_count; step; step /= 2)
        while (spans->next_line + step <= code->line_count &&
               code->lines[spans->next_line + step - 1].offset <= spans->end)
            spans->next_line += step;
}

static size_t inlined_end(const jts_inlined *range)
{
    return range->offset + range->size;
}

bool jts_spans_next(jts_spans *spans)
{
    const jts_code *code = spans->code;
    const size_t start = spans->start = spans->end;
    if (start == spans->limit)
        return false;
    while (spans->depth && inlined_end(jts_spans_innermost(spans)) <= start)
        spans->depth--;
    while (spans->next_inlined < code->inlined_count &&
           code->inlined[spans->next_inlined].offset <= start)
        spans->chain[spans->depth++] = &code->inlined[spans->next_inlined++];
    while (spans->next_line < code->line_count && code->lines[spans->next_line].offset <= start)
        spans->next_line++;

    const jts_inlined *innermost = jts_spans_innermost(spans);
    const uint32_t own_line = innermost ? innermost->line : spans->own_line;
    spans->line = spans->next_line ? code->lines[spans->next_line - 1].line : own_line;
    spans->end = innermost ? inlined_end(innermost) : spans->limit;
    if (spans->next_inlined < code->inlined_count)
        spans->end = JTS_MIN(spans->end, code->inlined[spans->next_inlined].offset);
    if (spans->next_line < code->line_count)
        spans->end = JTS_MIN(spans->end, code->lines[spans->next_line].offset);
    return true;
}
