#include "os/imports.h"

#include "base/util.h"

#include <dlfcn.h>
#include <link.h>

static uintptr_t import_dynamic_value(const struct link_map *map, intptr_t tag)
{
    const ElfW(Dyn) *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc relocates the dynamic section, and musl does not. */
static const void *import_dynamic_table(const struct link_map *map, intptr_t tag)
{
    const uintptr_t value = import_dynamic_value(map, tag);
    return jts_pointer(value < map->l_addr ? value + map->l_addr : value);
}

static uintptr_t import_find_slot(const struct link_map *map, const char *name)
{
    const char *relocations = import_dynamic_table(map, DT_JMPREL);
    const ElfW(Sym) *symbols = import_dynamic_table(map, DT_SYMTAB);
    const char *names = import_dynamic_table(map, DT_STRTAB);
    const size_t size = import_dynamic_value(map, DT_PLTRELSZ);
    const size_t stride =
        import_dynamic_value(map, DT_PLTREL) == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
    for (size_t at = 0; at < size; at += stride) {
        const ElfW(Rel) *relocation = (const void *)(relocations + at);
        const size_t symbol = relocation->r_info >> (sizeof(void *) == 8 ? 32 : 8);
        if (!strcmp(names + symbols[symbol].st_name, name))
            return map->l_addr + relocation->r_offset;
    }
    return 0;
}

static int import_is_read_only(struct dl_phdr_info *info, size_t size, void *slot)
{
    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_GNU_RELRO &&
            (uintptr_t)slot - info->dlpi_addr - info->dlpi_phdr[i].p_vaddr <
                info->dlpi_phdr[i].p_memsz)
            return 1;
    return 0;
}

_Atomic(void *) *jts_os_import_slot(void *library, const char *name)
{
    struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return NULL;
    _Atomic(void *) *slot = jts_pointer(import_find_slot(map, name));
    if (!slot || dl_iterate_phdr(import_is_read_only, (void *)slot))
        return NULL;
    /* Until it is bound, a slot leads back into the library's own PLT. */
    void *target = atomic_load(slot);
    Dl_info found;
    const bool bound = dladdr(target, &found) && (jts_address(found.dli_fbase) != map->l_addr ||
                                                  target == dlsym(library, name));
    return bound ? slot : NULL;
}

void jts_os_stay_loaded(void)
{
    Dl_info self;
    struct link_map *map;
    /* The program itself has no name, and needs no help. */
    if (dladdr1((void *)import_find_slot, &self, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name)
        (void)dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
