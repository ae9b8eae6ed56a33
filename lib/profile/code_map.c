/* Entries are sorted by address, in runs that are short enough to shift on each change. */
#include "profile/code_map.h"

#include "base/error.h"
#include "base/util.h"

#include <stdlib.h>

enum { CODE_RUN_CAPACITY = 256 };

/* Never empty. */
typedef struct jts_code_run {
    size_t count;
    jts_addr starts[CODE_RUN_CAPACITY];
    jts_code_entry *entries[CODE_RUN_CAPACITY];
} jts_code_run;

/* The run that an entry starting at `address` belongs in. There is at least one. */
static size_t code_run_index(const jts_code_map *map, jts_addr address)
{
    size_t low = 0;
    for (size_t count = map->runs.count; count > 1; count -= count / 2)
        low += map->runs.items[low + count / 2]->starts[0] <= address ? count / 2 : 0;
    return low;
}

/* How many of the run's entries start at or below `address`. */
static size_t code_run_rank(const jts_code_run *run, jts_addr address)
{
    size_t low = 0;
    for (size_t count = run->count; count > 1; count -= count / 2)
        low += run->starts[low + count / 2] <= address ? count / 2 : 0;
    return low + (run->starts[low] <= address);
}

static jts_code_entry *code_map_at_or_below(const jts_code_map *map, jts_addr address)
{
    if (!map->runs.count)
        return NULL;
    const jts_code_run *run = map->runs.items[code_run_index(map, address)];
    const size_t rank = code_run_rank(run, address);
    return rank ? run->entries[rank - 1] : NULL;
}

jts_code_entry *jts_code_map_search(const jts_code_map *map, jts_addr address)
{
    jts_code_entry *entry = code_map_at_or_below(map, address);
    return entry && address - entry->start < entry->size ? entry : NULL;
}

static void code_run_copy(jts_code_run *to, size_t at, const jts_code_run *from, size_t first)
{
    const size_t count = from->count - first;
    memmove(to->starts + at, from->starts + first, count * sizeof(jts_addr));
    memmove(to->entries + at, from->entries + first, count * sizeof(jts_code_entry *));
    to->count = at + count;
}

static jts_code_run *code_map_insert_run(jts_code_map *map, size_t index)
{
    jts_code_run *run = calloc(1, sizeof *run);
    if (!run || !JTS_ARRAY_PUSH(&map->runs, run)) {
        free(run);
        return NULL;
    }
    jts_code_run **place = map->runs.items + index;
    memmove(place + 1, place, (map->runs.count - 1 - index) * sizeof(jts_code_run *));
    return *place = run;
}

static bool code_map_link(jts_code_map *map, jts_code_entry *entry)
{
    if (!map->runs.count && !code_map_insert_run(map, 0))
        return false;
    const size_t index = code_run_index(map, entry->start);
    jts_code_run *run = map->runs.items[index];
    if (run->count == CODE_RUN_CAPACITY) {
        jts_code_run *upper = code_map_insert_run(map, index + 1);
        if (!upper)
            return false;
        code_run_copy(upper, 0, run, CODE_RUN_CAPACITY / 2);
        run->count = CODE_RUN_CAPACITY / 2;
        run = entry->start < upper->starts[0] ? run : upper;
    }
    const size_t rank = run->count ? code_run_rank(run, entry->start) : 0;
    code_run_copy(run, rank + 1, run, rank);
    run->starts[rank] = entry->start;
    run->entries[rank] = entry;
    return true;
}

static void code_map_unlink(jts_code_map *map, const jts_code_entry *entry)
{
    const size_t index = code_run_index(map, entry->start);
    jts_code_run **place = map->runs.items + index;
    const size_t rank = code_run_rank(*place, entry->start);
    code_run_copy(*place, rank - 1, *place, rank);
    if (!(*place)->count) {
        free(*place);
        memmove(place, place + 1, (--map->runs.count - index) * sizeof(jts_code_run *));
    }
}

jts_mapped_function *jts_code_map_function(const jts_code_map *map, jts_addr address)
{
    return jts_pointer(jts_map_get(&map->functions, address));
}

static bool code_map_join_function(jts_code_map *map, jts_code_entry *entry, jts_addr address)
{
    jts_mapped_function *function = jts_code_map_function(map, address);
    if (!function) {
        function = malloc(sizeof *function);
        if (!function)
            return false;
        *function = (jts_mapped_function){.address = address, .id = ++map->last_function_id};
        if (!jts_map_put(&map->functions, address, jts_address(function))) {
            free(function);
            return false;
        }
    }
    function->code_count++;
    entry->function = function;
    entry->named.symbol.function = function->id;
    return true;
}

void jts_code_map_move_function(jts_code_map *map, jts_addr from, jts_addr to)
{
    jts_mapped_function *function = jts_pointer(jts_map_remove(&map->functions, from));
    if (function) {
        function->address = to;
        (void)jts_map_put(&map->functions, to, jts_address(function)); /* a slot was just freed */
    }
}

/* Makes a spare of an entry that is in no run. */
static void code_map_retire(jts_code_map *map, jts_code_entry *entry)
{
    jts_mapped_function *function = entry->function;
    if (function && !--function->code_count) {
        if (jts_code_map_function(map, function->address) == function)
            jts_map_remove(&map->functions, function->address);
        free(function);
    }
    free((void *)entry->named.symbol.name);
    free(entry->lines);
    free(entry->inlined);
    *entry = (jts_code_entry){.next_spare = map->spares};
    map->spares = entry;
}

void jts_code_map_evict(jts_code_map *map, jts_addr start, uint64_t size)
{
    jts_code_entry *entry;
    while ((entry = code_map_at_or_below(map, start + size - 1)) &&
           entry->start + entry->size - 1 >= start) {
        code_map_unlink(map, entry);
        code_map_retire(map, entry);
    }
}

static size_t code_names_size(const char *name, const char *file)
{
    return strlen(name ? name : "") + strlen(file ? file : "") + 2;
}

/* Returns the end of the copies. */
static char *code_names_copy(jts_symbol *symbol, char *text, const char *name, const char *file)
{
    symbol->name = text;
    text = stpcpy(text, name ? name : "") + 1;
    symbol->file = text;
    return stpcpy(text, file ? file : "") + 1;
}

static bool code_inline_holds(const jts_mapped_inline *range, uint64_t offset)
{
    return offset - range->offset < range->size;
}

static int code_inline_order(const void *left, const void *right)
{
    const jts_mapped_inline *a = left;
    const jts_mapped_inline *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return a->outer < b->outer ? -1 : 1;
}

/* The innermost range that holds `offset`, of `range` and those around it. */
static uint32_t code_inline_around(const jts_mapped_inline *ranges, uint32_t range, uint64_t offset)
{
    while (range && !code_inline_holds(&ranges[range - 1], offset))
        range = ranges[range - 1].outer;
    return range;
}

/* One block: the ranges, then their names. */
static jts_mapped_inline *code_inlines_copy(const jts_symbol *owner, const jts_code *code)
{
    const size_t count = code->inlined_count;
    size_t size = count * sizeof(jts_mapped_inline);
    for (size_t i = 0; i < count; i++)
        size += code_names_size(code->inlined[i].name, code->inlined[i].file);
    jts_mapped_inline *ranges = malloc(size);
    if (!ranges)
        return NULL;
    char *text = (char *)(ranges + count);
    for (uint32_t i = 0; i < count; i++) {
        const jts_inlined *from = &code->inlined[i];
        /* Until the sort is done, `outer` keeps the given order among equal offsets. */
        ranges[i] = (jts_mapped_inline){.offset = from->offset, .size = from->size, .outer = i};
        ranges[i].named.symbol = (jts_symbol){
            .line = from->line, .tier = owner->tier, .inlined = true, .token = from->token};
        text = code_names_copy(&ranges[i].named.symbol, text, from->name, from->file);
    }
    qsort(ranges, count, sizeof *ranges, code_inline_order);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t outer = ranges[i].outer = code_inline_around(ranges, i, ranges[i].offset);
        if (ranges[i].named.symbol.token == JTS_TOKEN_NONE)
            ranges[i].named.symbol.token = (outer ? &ranges[outer - 1].named.symbol : owner)->token;
    }
    return ranges;
}

bool jts_code_entry_set_positions(jts_code_entry *entry, const jts_code *code)
{
    free(entry->lines);
    free(entry->inlined);
    entry->lines = code->line_count ? malloc(code->line_count * sizeof(jts_line)) : NULL;
    entry->line_count = entry->lines ? code->line_count : 0;
    if (entry->lines)
        memcpy(entry->lines, code->lines, code->line_count * sizeof(jts_line));
    entry->inlined = code->inlined_count ? code_inlines_copy(&entry->named.symbol, code) : NULL;
    entry->inlined_count = entry->inlined ? code->inlined_count : 0;
    return entry->line_count == code->line_count && entry->inlined_count == code->inlined_count;
}

static jts_symbol_kind code_symbol_kind(jts_code_kind kind)
{
    switch (kind) {
    case JTS_CODE_FUNCTION:
        return JTS_SYMBOL_FUNCTION;
    case JTS_CODE_CALLBACK:
    case JTS_CODE_GETTER:
    case JTS_CODE_SETTER:
        return JTS_SYMBOL_CALLBACK;
    default:
        return JTS_SYMBOL_STUB;
    }
}

static bool code_map_describe(jts_code_map *map, jts_code_entry *entry, const jts_code *code)
{
    *entry = (jts_code_entry){.start = code->address, .size = code->size};
    entry->named.symbol = (jts_symbol){.line = code->line,
                                       .kind = code_symbol_kind(code->kind),
                                       .tier = code->tier,
                                       .token = code->token};
    char *text = malloc(code_names_size(code->name, code->file));
    if (!text)
        return false;
    code_names_copy(&entry->named.symbol, text, code->name, code->file);
    return jts_code_entry_set_positions(entry, code) &&
           (!code->function || code_map_join_function(map, entry, code->function));
}

jts_code_entry *jts_code_map_add(jts_code_map *map, const jts_code *code)
{
    jts_code_map_evict(map, code->address, code->size);
    if (!map->cache)
        map->cache = calloc(JTS_CODE_MAP_CACHE_SIZE, sizeof(jts_code_entry *));
    if (!map->spares)
        map->spares = calloc(1, sizeof *map->spares);
    if (!map->cache || !map->spares)
        return NULL;
    jts_code_entry *entry = map->spares;
    map->spares = entry->next_spare;
    if (code_map_describe(map, entry, code) && code_map_link(map, entry))
        return entry;
    code_map_retire(map, entry);
    return NULL;
}

jts_status jts_code_map_move(jts_code_map *map, jts_addr from, jts_addr to)
{
    jts_code_entry *entry = code_map_at_or_below(map, from);
    if (!entry || entry->start != from)
        return JTS_ERR_NOT_FOUND;
    if (to + entry->size - 1 < to)
        return JTS_ERR_WRAPPED_RANGE;
    code_map_unlink(map, entry);
    jts_code_map_evict(map, to, entry->size);
    entry->start = to;
    if (code_map_link(map, entry))
        return JTS_OK;
    code_map_retire(map, entry);
    return JTS_FAIL_MEMORY();
}

bool jts_code_map_remove(jts_code_map *map, jts_addr start)
{
    jts_code_entry *entry = code_map_at_or_below(map, start);
    if (!entry || entry->start != start)
        return false;
    code_map_unlink(map, entry);
    code_map_retire(map, entry);
    return true;
}

void jts_code_map_free(jts_code_map *map)
{
    for (size_t i = 0; i < map->runs.count; i++) {
        for (size_t j = 0; j < map->runs.items[i]->count; j++)
            code_map_retire(map, map->runs.items[i]->entries[j]);
        free(map->runs.items[i]);
    }
    while (map->spares) {
        jts_code_entry *spare = map->spares;
        map->spares = spare->next_spare;
        free(spare);
    }
    free(map->runs.items);
    free(map->cache);
    jts_map_free(&map->functions);
    *map = (jts_code_map){0};
}

/* How many of a table's rows, each of which begins with its offset, lie at or below `offset`. */
static size_t code_table_rank(const void *rows, size_t count, size_t row_size, uint64_t offset)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (*(const uint32_t *)((const char *)rows + middle * row_size) <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

uint32_t jts_code_entry_line(const jts_code_entry *entry, jts_addr address)
{
    const size_t rank =
        code_table_rank(entry->lines, entry->line_count, sizeof(jts_line), address - entry->start);
    return rank ? entry->lines[rank - 1].line : 0;
}

uint32_t jts_code_entry_inline(const jts_code_entry *entry, jts_addr address)
{
    const uint64_t offset = address - entry->start;
    const size_t rank =
        code_table_rank(entry->inlined, entry->inlined_count, sizeof(jts_mapped_inline), offset);
    return code_inline_around(entry->inlined, (uint32_t)rank, offset);
}
