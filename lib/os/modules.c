#include "os/modules.h"

#include "base/util.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

typedef struct module_search {
    jts_os_module_visitor visit;
    void *user;
    jts_status status;
    bool past_program;
    bool past_loader;
} module_search;

static int read_modules_version(struct dl_phdr_info *info, size_t size, void *version)
{
    (void)size;
    *(uint64_t *)version = info->dlpi_subs << 32 | (uint32_t)info->dlpi_adds;
    return 1;
}

uint64_t jts_os_modules_version(void)
{
    uint64_t version = 0;
    dl_iterate_phdr(read_modules_version, &version);
    return version;
}

static jts_os_range segment_range(const struct dl_phdr_info *info, size_t index)
{
    const jts_addr start = info->dlpi_addr + info->dlpi_phdr[index].p_vaddr;
    return (jts_os_range){start, start + info->dlpi_phdr[index].p_memsz};
}

static void read_module_segments(const struct dl_phdr_info *info, jts_os_module *module)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            module->eh_frame_hdr = segment_range(info, i);
        else if (info->dlpi_phdr[i].p_type == PT_ARM_EXIDX)
            module->arm_exidx = segment_range(info, i);
    }
    const jts_addr unwind =
        module->arm_exidx.start ? module->arm_exidx.start : module->eh_frame_hdr.start;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_LOAD)
            continue;
        const jts_os_range range = segment_range(info, i);
        if (!module->end)
            module->start = range.start - info->dlpi_phdr[i].p_offset;
        module->end = range.end;
        if (info->dlpi_phdr[i].p_flags & PF_X)
            module->code_end = range.end;
        if (unwind && unwind >= range.start && unwind < range.end)
            module->unwind_segment = range;
    }
}

static int visit_loaded_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    module_search *search = argument;
    const bool is_program = !search->past_program;
    const jts_addr loader = getauxval(AT_BASE);
    /* What dlopen loads is listed after all that the program started with, the loader included. */
    jts_os_module module = {.path = info->dlpi_name,
                            .bias = info->dlpi_addr,
                            .permanent = is_program || (loader && !search->past_loader)};
    search->past_program = true;
    search->past_loader |= info->dlpi_addr == loader;
    read_module_segments(info, &module);

    char path[PATH_MAX];
    const char *name = is_program ? "/proc/self/exe" : module.path;
    if (strchr(name, '/') && realpath(name, path))
        module.path = path;
    search->status = search->visit(&module, search->user);
    return search->status != JTS_OK;
}

jts_status jts_os_modules_each(jts_os_module_visitor visit, void *user)
{
    module_search search = {.visit = visit, .user = user};
    dl_iterate_phdr(visit_loaded_module, &search);
    return search.status;
}

bool jts_os_is_first_frame(jts_addr pc)
{
    enum { ENTRY_BYTES = 48 };
    return pc - getauxval(AT_ENTRY) < ENTRY_BYTES;
}
