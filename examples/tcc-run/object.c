/* Reads functions and their lines from the stabs in libtcc's own object file. */
#include "tcc-run.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

enum { STAB_FUNCTION = 0x24, STAB_LINE = 0x44, STAB_SOURCE = 0x64, STAB_OTHER_SOURCE = 0x84 };

typedef struct stab {
    uint32_t name;
    uint8_t type;
    uint8_t other;
    uint16_t line;
    uint32_t value;
} stab;

typedef struct section {
    const void *bytes;
    size_t count; /* of its entries, or else its bytes */
    size_t entry_size;
} section;

/* A copy, since libtcc does not align them. */
static ElfW(Shdr) section_header(const char *object, size_t index)
{
    const ElfW(Ehdr) *file = (const void *)object;
    ElfW(Shdr) header;
    memcpy(&header, object + file->e_shoff + index * sizeof header, sizeof header);
    return header;
}

static section find_section(const char *object, const char *name)
{
    const ElfW(Ehdr) *file = (const void *)object;
    const char *names = object + section_header(object, file->e_shstrndx).sh_offset;
    for (size_t i = 0; i < file->e_shnum; i++) {
        const ElfW(Shdr) one = section_header(object, i);
        if (!strcmp(names + one.sh_name, name))
            return (section){object + one.sh_offset,
                             one.sh_size / (one.sh_entsize ? one.sh_entsize : 1), one.sh_entsize};
    }
    return (section){.bytes = ""};
}

/* A function's stab is tied to its symbol by a relocation. They come in the same order. */
static size_t symbol_of_stab(section *relocations, size_t index)
{
    for (; relocations->count; relocations->count--) {
        const ElfW(Rel) *relocation = relocations->bytes;
        if (relocation->r_offset / sizeof(stab) == index)
            return relocation->r_info >> (sizeof(void *) == 8 ? 32 : 8);
        relocations->bytes = (const char *)relocation + relocations->entry_size;
    }
    return 0;
}

static size_t read_lines(const stab *next, const stab *end, jts_line *lines)
{
    size_t count = 0;
    for (; lines && next < end && next->type != STAB_FUNCTION; next++)
        if (next->type == STAB_LINE && (!count || next->value >= lines[count - 1].offset))
            lines[count++] = (jts_line){next->value, next->line};
    return count;
}

jts_addr object_each_function(const void *object, jts_addr main_address,
                              void (*visit)(jts_code *code))
{
    const ElfW(Sym) *symbols = find_section(object, ".symtab").bytes;
    const char *names = find_section(object, ".strtab").bytes;
    const char *stab_names = find_section(object, ".stabstr").bytes;
    const section table = find_section(object, ".stab");
    const stab *stabs = table.bytes;
    section relocations = find_section(object, sizeof(void *) == 8 ? ".rela.stab" : ".rel.stab");

    const ElfW(Sym) *anchor = symbols;
    while (strcmp(names + anchor->st_name, "main") != 0)
        anchor++;
    const jts_addr base = main_address - anchor->st_value;
    jts_line *lines = calloc(table.count + 1, sizeof *lines);
    const char *file = NULL;
    for (size_t i = 0; i < table.count; i++) {
        if (stabs[i].type == STAB_SOURCE || stabs[i].type == STAB_OTHER_SOURCE)
            file = stab_names + stabs[i].name;
        if (stabs[i].type != STAB_FUNCTION)
            continue;
        const ElfW(Sym) *symbol = &symbols[symbol_of_stab(&relocations, i)];
        if (symbol->st_shndx == anchor->st_shndx)
            visit(&(jts_code){.name = names + symbol->st_name,
                              .address = base + symbol->st_value,
                              .size = symbol->st_size,
                              .file = file,
                              .line = stabs[i].line,
                              .lines = lines,
                              .line_count = read_lines(stabs + i + 1, stabs + table.count, lines)});
    }
    free(lines);
    return base + section_header(object, anchor->st_shndx).sh_size;
}

void object_mend_arm_compares(void *object)
{
    const uint32_t jump_over_constant = 0xea000000;
    const section text = find_section(object, ".text");
    uint32_t *code = (uint32_t *)text.bytes;
    for (size_t i = 1; i < text.count / sizeof *code; i++)
        if ((code[i] & 0xfdf00000) == 0xe1500000 && code[i - 1] != jump_over_constant)
            code[i] &= ~UINT32_C(0xf000);
}
