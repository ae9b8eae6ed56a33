#include "stack/native.h"

#include "arch/frames.h"
#include "base/array.h"
#include "base/error.h"
#include "os/memory.h"
#include "os/modules.h"
#include "stack/cfi.h"

#include <stdlib.h>

/* The unwind data of a module that dlclose could unmap. Lists share it. */
typedef struct unwind_copy {
    size_t users;
    uint8_t bytes[];
} unwind_copy;

typedef struct native_module {
    jts_addr start;
    jts_addr end;
    jts_image image;
    unwind_copy *copy;
} native_module;

typedef struct jts_module_list {
    JTS_ARRAY(native_module) modules; /* by address */
    uint64_t loader_version;
    struct jts_module_list *next;
} jts_module_list;

typedef struct module_list_builder {
    const jts_arch *arch;
    jts_module_list *list;
    const jts_module_list *still_loaded; /* or NULL */
} module_list_builder;

static void free_module_lists(jts_module_list *list)
{
    while (list) {
        jts_module_list *next = list->next;
        for (size_t i = 0; i < list->modules.count; i++) {
            unwind_copy *copy = list->modules.items[i].copy;
            if (copy && !--copy->users)
                free(copy);
        }
        free(list->modules.items);
        free(list);
        list = next;
    }
}

static const native_module *find_native_module(const jts_module_list *list, jts_addr pc)
{
    for (size_t low = 0, high = list ? list->modules.count : 0; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const native_module *module = &list->modules.items[middle];
        if (pc < module->start)
            high = middle;
        else if (pc >= module->end)
            low = middle + 1;
        else
            return module;
    }
    return NULL;
}

static jts_status copy_unwind_data(const jts_arch *arch, native_module *module)
{
    jts_image *image = &module->image;
    if (!arch->frames->read_index) {
        const jts_addr section = jts_cfi_section(arch, image);
        const jts_addr first = JTS_MAX(JTS_MIN(section, image->index), image->address);
        image->size -= (size_t)(first - image->address);
        image->address = first;
    }
    module->copy = malloc(sizeof *module->copy + image->size);
    if (!module->copy)
        return JTS_FAIL_MEMORY();
    module->copy->users = 1;
    image->bytes = module->copy->bytes;
    jts_os_copy(module->copy->bytes, image->address, image->size);
    return JTS_OK;
}

static jts_status add_native_module(const jts_os_module *loaded, void *user)
{
    const module_list_builder *builder = user;
    const jts_os_range index =
        builder->arch->frames->read_index ? loaded->arm_exidx : loaded->eh_frame_hdr;
    const jts_os_range segment = loaded->unwind_segment;
    if (!index.start || !segment.start)
        return JTS_OK;
    jts_module_list *list = builder->list;
    if (!JTS_ARRAY_RESERVE(&list->modules, list->modules.count + 1))
        return JTS_FAIL_MEMORY();

    native_module module = {loaded->start, loaded->end,
                            (jts_image){jts_pointer(segment.start),
                                        (size_t)(segment.end - segment.start), segment.start,
                                        index.start, (size_t)(index.end - index.start)},
                            NULL};
    const native_module *known = find_native_module(builder->still_loaded, loaded->start);
    if (known && known->copy && known->start == loaded->start) {
        module = *known;
        module.copy->users++;
    } else if (!loaded->permanent) {
        JTS_TRY(copy_unwind_data(builder->arch, &module));
    }
    list->modules.items[list->modules.count++] = module;
    return JTS_OK;
}

static int compare_native_modules(const void *left, const void *right)
{
    const jts_addr a = ((const native_module *)left)->start;
    const jts_addr b = ((const native_module *)right)->start;
    return (a > b) - (a < b);
}

static jts_status replace_module_list(jts_native *native, const jts_arch *arch, uint64_t version)
{
    jts_module_list *old = atomic_load(&native->current);
    const bool none_unloaded = old && old->loader_version >> 32 == version >> 32;
    module_list_builder builder = {arch, calloc(1, sizeof *old), none_unloaded ? old : NULL};
    if (!builder.list)
        return JTS_FAIL_MEMORY();
    builder.list->loader_version = version;
    const jts_status status = jts_os_modules_each(add_native_module, &builder);
    if (status != JTS_OK) {
        free_module_lists(builder.list);
        return status;
    }
    if (builder.list->modules.count)
        qsort(builder.list->modules.items, builder.list->modules.count, sizeof(native_module),
              compare_native_modules);
    atomic_store(&native->current, builder.list);
    atomic_fetch_add(&native->version, 1);
    if (old) {
        old->next = native->retired;
        native->retired = old;
    }
    return JTS_OK;
}

jts_status jts_native_update(jts_native *native, const jts_arch *arch)
{
    const jts_module_list *list = atomic_load(&native->current);
    const uint64_t version = jts_os_modules_version();
    if (!list || list->loader_version != version)
        JTS_TRY(replace_module_list(native, arch, version));
    if (native->retired && !atomic_load(&native->readers)) {
        free_module_lists(native->retired);
        native->retired = NULL;
    }
    return JTS_OK;
}

void jts_native_free(jts_native *native)
{
    free_module_lists(native->retired);
    free_module_lists(atomic_load(&native->current));
}

bool jts_native_find(jts_native *native, const jts_arch *arch, jts_addr pc, jts_row *row,
                     jts_addr *function)
{
    atomic_fetch_add(&native->readers, 1);
    const native_module *module = find_native_module(atomic_load(&native->current), pc);
    const bool found = module && (arch->frames->read_index
                                      ? arch->frames->read_index(&module->image, pc, row, function)
                                      : jts_cfi_find(arch, &module->image, pc, row, function));
    atomic_fetch_sub(&native->readers, 1);
    return found;
}
