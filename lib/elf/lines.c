/* Files, lines and inlined calls from DWARF, which libdwfl relocates to addresses of its own. */
#include "elf/object.h"

#include "base/error.h"
#include "base/util.h"

#include <dwarf.h>
#include <stdlib.h>

/* Deeper calls are charged to the inlined function around them. */
enum { MOST_SCOPE_DEPTH = 60 };

typedef struct debug_reader {
    jts_elf_object *object;
    jts_map by_address; /* from 1 */
    Dwarf_Lines *rows;  /* of the unit being read, by address */
    size_t row_count;
    bool out_of_memory;
} debug_reader;

static Dwarf_Addr row_address(const debug_reader *reader, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(reader->rows, index), &address);
    return address;
}

static void read_rows(debug_reader *reader, jts_elf_function *function, Dwarf_Addr start)
{
    size_t index = 0;
    for (size_t end = reader->row_count; index < end;) {
        const size_t middle = index + (end - index) / 2;
        if (row_address(reader, middle) < start)
            index = middle + 1;
        else
            end = middle;
    }
    for (; index < reader->row_count && row_address(reader, index) - start < function->code.size;
         index++) {
        Dwarf_Line *row = dwarf_onesrcline(reader->rows, index);
        int number = 0;
        bool is_end = false;
        if (dwarf_lineno(row, &number) || dwarf_lineendsequence(row, &is_end) || is_end ||
            number <= 0)
            continue;
        const jts_line line = {(uint32_t)(row_address(reader, index) - start), (uint32_t)number};
        if (function->lines.count &&
            function->lines.items[function->lines.count - 1].offset == line.offset)
            function->lines.count--;
        reader->out_of_memory |= !JTS_ARRAY_PUSH(&function->lines, line);
    }
}

static uint32_t number_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &value);
    return (uint32_t)value;
}

/* dwarf_decl_file takes DWARF 5's file 0, which clang uses, for "none". */
static const char *declaring_file(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    return dwarf_filesrc(files, (size_t)index, NULL, NULL);
}

static void read_inlined_call(debug_reader *reader, jts_elf_function *function, Dwarf_Addr start,
                              Dwarf_Die *call)
{
    jts_inlined range = {.name = dwarf_diename(call),
                         .file = declaring_file(call),
                         .line = number_attribute(call, DW_AT_decl_line),
                         .call_line = number_attribute(call, DW_AT_call_line)};
    Dwarf_Addr base;
    Dwarf_Addr low;
    Dwarf_Addr high;
    for (ptrdiff_t at = 0; range.name && (at = dwarf_ranges(call, at, &base, &low, &high)) > 0;) {
        if (low < start || low >= high || high - start > function->code.size)
            continue;
        range.offset = (uint32_t)(low - start);
        range.size = (uint32_t)(high - low);
        reader->out_of_memory |= !JTS_ARRAY_PUSH(&function->inlined, range);
    }
}

static void read_scopes(debug_reader *reader, jts_elf_function *function, Dwarf_Addr start,
                        Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die child;
    for (int found = dwarf_child(parent, &child); found == 0 && depth < MOST_SCOPE_DEPTH;
         found = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine)
            read_inlined_call(reader, function, start, &child);
        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
            read_scopes(reader, function, start, &child, depth + 1);
    }
}

static int read_subprogram(Dwarf_Die *entry, void *user)
{
    debug_reader *reader = user;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    /* A function may have a cold part, with a symbol of its own. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        const uint64_t number =
            jts_map_remove(&reader->by_address, start & ~reader->object->mode_bits);
        if (!number)
            continue;
        jts_elf_function *function = &reader->object->functions.items[number - 1];
        function->code.file = declaring_file(entry);
        function->code.line = number_attribute(entry, DW_AT_decl_line);
        read_rows(reader, function, start);
        read_scopes(reader, function, start, entry, 0);
    }
    return DWARF_CB_OK;
}

static void read_units(debug_reader *reader, Dwarf *dwarf, Dwarf_Addr bias)
{
    const jts_elf_object *object = reader->object;
    for (size_t i = 0; i < object->functions.count; i++) {
        const jts_elf_function *function = &object->functions.items[i];
        GElf_Shdr header;
        if (gelf_getshdr(elf_getscn(dwarf_getelf(dwarf), function->section), &header))
            reader->out_of_memory |=
                !jts_map_put(&reader->by_address, bias + header.sh_addr + function->offset, i + 1);
    }
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        if (dwarf_getsrclines(&entry, &reader->rows, &reader->row_count) == 0)
            dwarf_getfuncs(&entry, read_subprogram, reader, 0);
}

/* The standard callback would search the disk and the network. */
static int find_no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)found;
    return -1;
}

jts_status jts_elf_read_lines(jts_elf_object *object)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_debug_file,
                                             .section_address = dwfl_offline_section_address};
    object->debug = dwfl_begin(&callbacks);
    object->debug_image = malloc(object->size);
    if (!object->debug || !object->debug_image)
        return JTS_FAIL_MEMORY();
    memcpy(object->debug_image, object->image, object->size);
    Dwfl_Module *module = dwfl_report_offline_memory(object->debug, "object", "object",
                                                     object->debug_image, object->size);
    dwfl_report_end(object->debug, NULL, NULL);
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    debug_reader reader = {.object = object};
    if (dwarf)
        read_units(&reader, dwarf, bias);
    jts_map_free(&reader.by_address);
    return reader.out_of_memory ? JTS_FAIL_MEMORY() : JTS_OK;
}
