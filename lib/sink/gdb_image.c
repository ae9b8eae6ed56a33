/* Each function has a section of its own, with no contents, at the address where it runs. */
#include "sink/gdb_image.h"

#include "sink/dwarf.h"
#include "sink/sink.h"
#include "sink/spans.h"
#include "sink/unwind_data.h"

#include <elf.h>
#include <stdlib.h>

/* The parts' sections come first, in the parts' order. */
enum {
    IMAGE_NAMES = 1 + JTS_GDB_NAME,
    IMAGE_ABBREVIATIONS = 1 + JTS_GDB_PARTS,
    IMAGE_SYMBOLS,
    IMAGE_SECTION_NAMES,
    IMAGE_FIRST_TEXT
};

enum { IMAGE_MOST_FUNCTION_BYTES = 1 << 30, EH_FRAME_TERMINATOR_BYTES = 4 };

static const char *const image_section_names[IMAGE_FIRST_TEXT + 1] = {
    "",        ".strtab",   ".debug_line", ".debug_info", ".eh_frame", ".debug_abbrev",
    ".symtab", ".shstrtab", ".text"};

typedef struct image_section {
    uint32_t name, type;
    uint64_t flags, address, offset, size;
    uint32_t link, info;
    uint64_t entry_size;
} image_section;

jts_gdb_function *jts_gdb_function_create(jts_runtime *runtime, const jts_isa_info *isa,
                                          const jts_code *code, jts_writer *scratch)
{
    size_t ends[JTS_GDB_PARTS];
    scratch->size = 0;
    jts_put_string(scratch, jts_sink_name(code->name));
    ends[JTS_GDB_NAME] = scratch->size;
    if (jts_code_has_places(code))
        jts_dwarf_put_lines(scratch, code, isa->word_bytes);
    ends[JTS_GDB_LINES] = scratch->size;
    if (jts_code_has_places(code))
        jts_dwarf_put_unit(scratch, code, isa->word_bytes);
    ends[JTS_GDB_UNIT] = scratch->size;
    if (jts_put_unwind_data(scratch, runtime, code, 0))
        scratch->size -= EH_FRAME_TERMINATOR_BYTES;
    ends[JTS_GDB_UNWIND] = scratch->size;

    const bool written = scratch->status == JTS_OK && scratch->size < IMAGE_MOST_FUNCTION_BYTES;
    jts_gdb_function *function = written ? malloc(sizeof *function + scratch->size) : NULL;
    if (!function) {
        jts_writer_free(scratch);
        return NULL;
    }
    *function =
        (jts_gdb_function){.address = code->address, .size = code->size, .thumb = code->thumb};
    for (size_t part = 0; part < JTS_GDB_PARTS; part++)
        function->part_sizes[part] = (uint32_t)(ends[part] - (part ? ends[part - 1] : 0));
    memcpy(function->parts, scratch->bytes, scratch->size);
    return function;
}

static size_t image_symbol_bytes(unsigned word)
{
    return word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static size_t image_section_bytes(unsigned word)
{
    return word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

static void image_put_header(jts_writer *out, const jts_isa_info *isa, size_t sections_at,
                             size_t section_count)
{
    const unsigned word = isa->word_bytes;
    const uint8_t identity[EI_NIDENT] = {
        ELFMAG0,     ELFMAG1,   ELFMAG2, ELFMAG3, word == 8 ? ELFCLASS64 : ELFCLASS32,
        ELFDATA2LSB, EV_CURRENT};
    jts_put(out, identity, sizeof identity);
    jts_put_int(out, ET_REL, 2);
    jts_put_int(out, isa->elf_machine, 2);
    jts_put_int(out, EV_CURRENT, 4);
    jts_put_int(out, 0, word); /* no entry point */
    jts_put_int(out, 0, word); /* no segments */
    jts_put_int(out, sections_at, word);
    jts_put_int(out, 0, 4); /* no flags */
    jts_put_int(out, word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
    jts_put_int(out, 0, 4);
    jts_put_int(out, image_section_bytes(word), 2);
    jts_put_int(out, section_count, 2);
    jts_put_int(out, IMAGE_SECTION_NAMES, 2);
}

static void image_put_section(jts_writer *out, unsigned word, const image_section *section)
{
    jts_put_int(out, section->name, 4);
    jts_put_int(out, section->type, 4);
    jts_put_int(out, section->flags, word);
    jts_put_int(out, section->address, word);
    jts_put_int(out, section->offset, word);
    jts_put_int(out, section->size, word);
    jts_put_int(out, section->link, 4);
    jts_put_int(out, section->info, 4);
    jts_put_int(out, 0, word); /* any alignment */
    jts_put_int(out, section->entry_size, word);
}

static void image_put_symbol(jts_writer *out, unsigned word, Elf64_Sym wide)
{
    const Elf32_Sym narrow = {.st_name = wide.st_name,
                              .st_value = (uint32_t)wide.st_value,
                              .st_size = (uint32_t)wide.st_size,
                              .st_info = wide.st_info,
                              .st_shndx = wide.st_shndx};
    jts_put(out, word == 8 ? (const void *)&wide : &narrow, image_symbol_bytes(word));
}

static void image_put_parts(jts_writer *out, const jts_gdb_functions *functions, jts_gdb_part part,
                            const image_section *sections)
{
    if (part == JTS_GDB_NAME)
        jts_put_string(out, "");
    for (jts_gdb_function *each = LIST_FIRST(functions); each; each = LIST_NEXT(each, link)) {
        const uint8_t *bytes = each->parts;
        for (size_t earlier = 0; earlier < part; earlier++)
            bytes += each->part_sizes[earlier];
        each->parts_at[part] = (uint32_t)out->size;
        jts_put(out, bytes, each->part_sizes[part]);
        if (part == JTS_GDB_UNIT && each->part_sizes[part])
            jts_patch_int(out, each->parts_at[part] + JTS_DWARF_UNIT_LINES_AT,
                          each->parts_at[JTS_GDB_LINES] - sections[1 + JTS_GDB_LINES].offset, 4);
    }
    if (part == JTS_GDB_UNWIND && out->size > sections[1 + part].offset)
        jts_put_int(out, 0, EH_FRAME_TERMINATOR_BYTES);
}

static void image_put_symbols(jts_writer *out, unsigned word, const jts_gdb_functions *functions,
                              const image_section *sections)
{
    uint16_t section = IMAGE_FIRST_TEXT;
    image_put_symbol(out, word, (Elf64_Sym){0});
    for (jts_gdb_function *each = LIST_FIRST(functions); each; each = LIST_NEXT(each, link)) {
        each->symbol_at = (uint32_t)out->size;
        const uint64_t name = each->parts_at[JTS_GDB_NAME] - sections[IMAGE_NAMES].offset;
        image_put_symbol(out, word,
                         (Elf64_Sym){.st_name = (uint32_t)name,
                                     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                     .st_shndx = section++,
                                     .st_value = each->thumb,
                                     .st_size = each->size});
    }
}

static void image_put_contents(jts_writer *out, unsigned word, const jts_gdb_functions *functions,
                               unsigned index, image_section *sections)
{
    image_section *section = &sections[index];
    jts_put_padding(out, 8, 0);
    section->offset = out->size;
    section->type = index == IMAGE_NAMES ? SHT_STRTAB : SHT_PROGBITS;
    if (index < IMAGE_ABBREVIATIONS) {
        image_put_parts(out, functions, index - 1, sections);
    } else if (index == IMAGE_ABBREVIATIONS) {
        jts_dwarf_put_abbreviations(out);
    } else if (index == IMAGE_SYMBOLS) {
        section->type = SHT_SYMTAB;
        section->link = IMAGE_NAMES;
        section->info = 1; /* the first global symbol */
        section->entry_size = image_symbol_bytes(word);
        image_put_symbols(out, word, functions, sections);
    } else {
        section->type = SHT_STRTAB;
        for (size_t i = 0; i < JTS_COUNT(image_section_names); i++) {
            sections[i].name = (uint32_t)(out->size - section->offset);
            jts_put_string(out, image_section_names[i]);
        }
    }
    section->size = out->size - section->offset;
}

void jts_gdb_image_write(jts_writer *out, const jts_isa_info *isa,
                         const jts_gdb_functions *functions)
{
    const unsigned word = isa->word_bytes;
    image_section sections[IMAGE_FIRST_TEXT + 1] = {
        [IMAGE_FIRST_TEXT] = {.type = SHT_NOBITS, .flags = SHF_ALLOC | SHF_EXECINSTR}};
    image_put_header(out, isa, 0, 0);
    for (unsigned index = 1; index < IMAGE_FIRST_TEXT; index++)
        image_put_contents(out, word, functions, index, sections);

    jts_put_padding(out, 8, 0);
    const size_t sections_at = out->size;
    size_t count = 0;
    for (; count < IMAGE_FIRST_TEXT; count++)
        image_put_section(out, word, &sections[count]);
    for (jts_gdb_function *each = LIST_FIRST(functions); each; each = LIST_NEXT(each, link)) {
        each->section_at = (uint32_t)out->size;
        sections[IMAGE_FIRST_TEXT].address = each->address;
        sections[IMAGE_FIRST_TEXT].size = each->size;
        image_put_section(out, word, &sections[IMAGE_FIRST_TEXT]);
        count++;
    }
    jts_writer header = jts_writer_over(out->bytes, out->size);
    image_put_header(&header, isa, sections_at, count);
}

/* Zeros make an unused section, an empty unit, and unwind entries that GDB steps over. The lines
 * stay, since only the unit led to them. */
void jts_gdb_image_erase(uint8_t *image, const jts_isa_info *isa, const jts_gdb_function *function)
{
    const unsigned word = isa->word_bytes;
    const uint32_t *sizes = function->part_sizes;
    memset(image + function->section_at, 0, image_section_bytes(word));
    memset(image + function->parts_at[JTS_GDB_NAME], 0, sizes[JTS_GDB_NAME]);
    memset(image + function->parts_at[JTS_GDB_UNWIND], 0, sizes[JTS_GDB_UNWIND]);
    if (sizes[JTS_GDB_UNIT])
        memset(image + function->parts_at[JTS_GDB_UNIT] + JTS_DWARF_UNIT_HEADER_BYTES, 0,
               sizes[JTS_GDB_UNIT] - JTS_DWARF_UNIT_HEADER_BYTES);
    jts_writer symbol = jts_writer_over(image + function->symbol_at, image_symbol_bytes(word));
    image_put_symbol(&symbol, word, (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE)});
}
