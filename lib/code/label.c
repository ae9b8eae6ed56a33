#include "base/util.h"

#include <jitscope/label.h>

static const struct {
    const char *tag;
    jts_code_kind kind;
} label_tags[] = {{"LazyCompile:", JTS_CODE_FUNCTION},
                  {"JS:", JTS_CODE_FUNCTION},
                  {"Function:", JTS_CODE_FUNCTION},
                  {"InterpretedFunction:", JTS_CODE_FUNCTION},
                  {"Script:", JTS_CODE_FUNCTION},
                  {"Eval:", JTS_CODE_FUNCTION},
                  {"Builtin:", JTS_CODE_BUILTIN},
                  {"BytecodeHandler:", JTS_CODE_BUILTIN},
                  {"RegExp:", JTS_CODE_REGEXP},
                  {"Callback:", JTS_CODE_CALLBACK},
                  {"Stub:", JTS_CODE_STUB},
                  {"Handler:", JTS_CODE_STUB},
                  {"CallIC:", JTS_CODE_STUB},
                  {"LoadIC:", JTS_CODE_STUB},
                  {"StoreIC:", JTS_CODE_STUB},
                  {"KeyedCallIC:", JTS_CODE_STUB},
                  {"KeyedLoadIC:", JTS_CODE_STUB},
                  {"KeyedStoreIC:", JTS_CODE_STUB}};

static const struct {
    const char *marker;
    jts_tier tier;
} label_markers[] = {{"~", JTS_TIER_INTERPRETED}, {"^", JTS_TIER_BASELINE},
                     {"+'", JTS_TIER_MIDDLE},     {"+", JTS_TIER_MIDDLE},
                     {"*'", JTS_TIER_OPTIMIZED},  {"*", JTS_TIER_OPTIMIZED},
                     {"o+'", JTS_TIER_MIDDLE},    {"o+", JTS_TIER_MIDDLE},
                     {"o*'", JTS_TIER_OPTIMIZED}, {"o*", JTS_TIER_OPTIMIZED}};

/* Drops `prefix` from the name, if it starts with it. */
static bool label_take(jts_label *label, const char *prefix)
{
    const size_t size = strlen(prefix);
    if (size > label->name_size || memcmp(label->name, prefix, size) != 0)
        return false;
    label->name += size;
    label->name_size -= size;
    return true;
}

/* Drops ":NUMBER" from the end of the name. */
static bool label_take_number(jts_label *label, uint32_t *number)
{
    size_t start = label->name_size;
    while (start && label->name[start - 1] >= '0' && label->name[start - 1] <= '9')
        start--;
    if (!start || start == label->name_size || label->name[start - 1] != ':')
        return false;
    uint64_t value = 0;
    for (size_t i = start; i < label->name_size && value <= UINT32_MAX; i++)
        value = value * 10 + (uint64_t)(label->name[i] - '0');
    if (value > UINT32_MAX)
        return false;
    *number = (uint32_t)value;
    label->name_size = start - 1;
    return true;
}

/* A path may hold any number of spaces, but a name only after one of a few words. */
static const char *label_find_gap(jts_label rest)
{
    const char *gap = memchr(rest.name, ' ', rest.name_size);
    while ((label_take(&rest, "get ") || label_take(&rest, "set ") || label_take(&rest, "new ") ||
            label_take(&rest, "async ") || label_take(&rest, "bound ")) &&
           !label_take(&rest, "/") && memchr(rest.name, ' ', rest.name_size))
        gap = memchr(rest.name, ' ', rest.name_size);
    return gap;
}

static void label_take_place(jts_label *label, bool spaced)
{
    jts_label split = *label;
    if (!label_take_number(&split, &split.line))
        return;
    const uint32_t last = split.line;
    if (label_take_number(&split, &split.line))
        split.column = last;
    /* With no name, the space after the tag is the one before the place. */
    const char *gap = label_find_gap(split);
    if (!gap && !spaced)
        return;
    split.file = gap ? gap + 1 : split.name;
    split.file_size = (size_t)(split.name + split.name_size - split.file);
    split.name_size = gap ? (size_t)(gap - split.name) : 0;
    *label = split;
}

bool jts_label_parse(const char *text, size_t size, jts_label *label)
{
    if (!label)
        return false;
    *label = (jts_label){.name = text ? text : "", .name_size = text ? size : 0};
    size_t tag = 0;
    while (!label_take(label, label_tags[tag].tag))
        if (++tag == JTS_COUNT(label_tags))
            return false;
    label->kind = label_tags[tag].kind;
    const bool spaced = label_take(label, " ");
    if (label->kind == JTS_CODE_CALLBACK && label_take(label, "get "))
        label->kind = JTS_CODE_GETTER;
    else if (label->kind == JTS_CODE_CALLBACK && label_take(label, "set "))
        label->kind = JTS_CODE_SETTER;
    if (label->kind != JTS_CODE_FUNCTION)
        return true;
    for (size_t i = 0; i < JTS_COUNT(label_markers) && !label->tier; i++)
        if (label_take(label, label_markers[i].marker))
            label->tier = label_markers[i].tier;
    label_take_place(label, spaced && !label->tier);
    return true;
}
