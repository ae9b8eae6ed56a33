/* What is learned about one object, on the way to registering it. */
#ifndef JTS_ELF_OBJECT_H
#define JTS_ELF_OBJECT_H

#include "base/array.h"
#include "base/map.h"

#include <jitscope/elf.h>

#include <elfutils/libdwfl.h>
#include <gelf.h>

typedef struct jts_elf_function {
    jts_code code;
    uint32_t section;
    uint32_t offset;
    bool described;
    jts_frame frame;
    JTS_ARRAY(jts_frame_step) steps;
    JTS_ARRAY(jts_line) lines;
    JTS_ARRAY(jts_inlined) inlined;
} jts_elf_function;

typedef struct jts_elf_object {
    jts_isa isa;
    jts_addr mode_bits;
    char *image; /* a copy, as libelf wants one that it may write */
    size_t size;
    Elf *elf;
    Elf_Data *symbols;
    Elf_Data *symbol_sections; /* where their numbers need more than 16 bits */
    jts_map bases;             /* where each section of functions is loaded */
    JTS_ARRAY(jts_elf_function) functions;
    jts_map by_place;  /* from 1 */
    char *debug_image; /* which libdwfl relocates */
    Dwfl *debug;
} jts_elf_object;

/* False past the last symbol. */
static inline bool jts_elf_symbol(const jts_elf_object *object, uint64_t index, GElf_Sym *symbol,
                                  uint32_t *section)
{
    if (!gelf_getsymshndx(object->symbols, object->symbol_sections, (int)index, symbol, section))
        return false;
    if (symbol->st_shndx != SHN_XINDEX)
        *section = symbol->st_shndx < SHN_LORESERVE ? symbol->st_shndx : SHN_UNDEF;
    return true;
}

static inline uint64_t jts_elf_place(uint64_t section, uint64_t offset)
{
    return section << 32 | (uint32_t)offset;
}

static inline jts_elf_function *jts_elf_function_at(const jts_elf_object *object, uint64_t section,
                                                    uint64_t offset)
{
    const uint64_t index =
        jts_map_get(&object->by_place, jts_elf_place(section, offset & ~object->mode_bits));
    return index ? &object->functions.items[index - 1] : NULL;
}

/* Adds to `bases` the sections that the loaded copy of .eh_frame tells of, if it can be found. */
jts_status jts_elf_place_by_frames(jts_elf_object *object);

/* Each succeeds if the object has no such section. */
jts_status jts_elf_read_frames(jts_elf_object *object);
jts_status jts_elf_read_lines(jts_elf_object *object);

#endif
