/* The calls that read the registry. All are signal-safe. */
#include "base/util.h"
#include "code/state.h"

unsigned jts_registry_enter(jts_registry *registry)
{
    return jts_epoch_enter(&registry->epoch);
}

void jts_registry_leave(jts_registry *registry, unsigned ticket)
{
    jts_epoch_leave(&registry->epoch, ticket);
}

uint64_t jts_registry_version(const jts_registry *registry)
{
    return atomic_load_explicit(&registry->version, memory_order_acquire);
}

bool jts_registry_find(const jts_registry *registry, jts_addr address, jts_code_view *view)
{
    jts_range range;
    if (address > UINTPTR_MAX || !jts_ranges_find(&registry->ranges, (uintptr_t)address, &range))
        return false;
    const jts_record *record = range.record;
    *view = (jts_code_view){
        .info = {.id = record->id,
                 .address = range.start,
                 .size = range.size,
                 .kind = record->kind,
                 .tier = record->tier,
                 .function = atomic_load_explicit(&record->function, memory_order_relaxed)},
        .frame = record->frame,
        .thumb = record->thumb,
        .record = record};
    return true;
}

void jts_registry_describe(const jts_code_view *view, jts_code *code)
{
    const jts_range range = {(uintptr_t)view->info.address, view->info.size,
                             (jts_record *)view->record};
    jts_record_describe(&range, code);
}

static uint32_t line_in_table(const jts_line *lines, size_t count, size_t offset, uint32_t fallback)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (lines[middle].offset <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? lines[low - 1].line : fallback;
}

uint32_t jts_code_line_at(const jts_code *code, size_t offset)
{
    return line_in_table(code->lines, code->line_count, offset, code->line);
}

size_t jts_code_inlined_at(const jts_code *code, size_t offset, const jts_inlined **chain,
                           size_t capacity)
{
    size_t depth = 0;
    for (size_t i = 0; i < code->inlined_count && code->inlined[i].offset <= offset; i++)
        if (offset - code->inlined[i].offset < code->inlined[i].size && depth < capacity)
            chain[depth++] = &code->inlined[i];
    return depth;
}

bool jts_code_lookup(jts_runtime *runtime, jts_addr address, jts_code_info *info, char *name,
                     size_t name_capacity)
{
    if (!runtime)
        return false;
    jts_code_view view;
    const unsigned ticket = jts_registry_enter(runtime->registry);
    const bool found = jts_registry_find(runtime->registry, address, &view);
    if (found && info) {
        *info = view.info;
        info->line = line_in_table(jts_record_lines(view.record), view.record->line_count,
                                   (size_t)(address - info->address), view.record->line);
    }
    if (name && name_capacity) {
        const char *whole = found ? jts_record_name(view.record) : "";
        const size_t length = strnlen(whole, name_capacity - 1);
        memcpy(name, whole, length);
        name[length] = '\0';
    }
    jts_registry_leave(runtime->registry, ticket);
    return found;
}
