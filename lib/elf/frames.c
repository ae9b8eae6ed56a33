/* Frame descriptions from .eh_frame. The section is not relocated: an FDE's function is simply the
 * target of the relocation on its address field, whatever that relocation's type. */
#include "elf/object.h"

#include "base/error.h"
#include "base/reader.h"

typedef struct fde_cursor {
    const jts_elf_object *object;
    const Elf_Data *section;
    jts_reader records;
    jts_map targets; /* from a field's offset to a function's number, from 1 */
} fde_cursor;

static Elf_Scn *find_eh_frame(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    while (elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section))) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, ".eh_frame") == 0)
            return section;
    }
    return NULL;
}

static bool read_relocation(const fde_cursor *cursor, Elf_Data *table, int index,
                            GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (table->d_type == ELF_T_RELA)
        return gelf_getrela(table, index, relocation);
    if (!gelf_getrel(table, index, &plain))
        return false;
    jts_reader field = jts_reader_over(cursor->section->d_buf, cursor->section->d_size);
    jts_get(&field, plain.r_offset);
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, (int32_t)jts_get_int(&field, 4)};
    return true;
}

static jts_status index_targets(fde_cursor *cursor, size_t eh_frame)
{
    const jts_elf_object *object = cursor->object;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        GElf_Shdr header;
        const bool applies = gelf_getshdr(section, &header) && header.sh_info == eh_frame &&
                             (header.sh_type == SHT_RELA || header.sh_type == SHT_REL);
        Elf_Data *table = applies ? elf_getdata(section, NULL) : NULL;
        GElf_Rela relocation;
        GElf_Sym symbol;
        for (int i = 0; table && read_relocation(cursor, table, i, &relocation); i++) {
            if (!gelf_getsym(object->symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
                continue;
            const jts_elf_function *function = jts_elf_function_at(
                object, symbol.st_shndx, symbol.st_value + (uint64_t)relocation.r_addend);
            if (function && !jts_map_put(&cursor->targets, relocation.r_offset,
                                         (uint64_t)(function - object->functions.items) + 1))
                return JTS_FAIL_MEMORY();
        }
    }
    return JTS_OK;
}

static jts_elf_function *next_fde_function(fde_cursor *cursor)
{
    while (!cursor->records.overrun) {
        const uint64_t length = jts_get_int(&cursor->records, 4);
        const bool is_fde = jts_get_int(&cursor->records, 4) != 0;
        const uint64_t address_field =
            (uint64_t)(cursor->records.at - (const uint8_t *)cursor->section->d_buf);
        jts_get(&cursor->records, length - 4);
        if (is_fde) {
            const uint64_t number = jts_map_get(&cursor->targets, address_field);
            return number ? &cursor->object->functions.items[number - 1] : NULL;
        }
    }
    return NULL;
}

static jts_status keep_frame(jts_addr address, size_t size, const jts_frame *frame, void *cursor)
{
    (void)address;
    jts_elf_function *function = next_fde_function(cursor);
    if (!function || !frame || size != function->code.size)
        return JTS_OK;
    function->described = true;
    function->steps.count = 0;
    for (size_t i = 0; i < frame->count; i++)
        if (!JTS_ARRAY_PUSH(&function->steps, frame->steps[i]))
            return JTS_FAIL_MEMORY();
    return JTS_OK;
}

jts_status jts_elf_read_frames(jts_elf_object *object)
{
    Elf_Scn *section = find_eh_frame(object->elf);
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf)
        return JTS_OK;
    fde_cursor cursor = {
        .object = object, .section = data, .records = jts_reader_over(data->d_buf, data->d_size)};
    jts_status status = index_targets(&cursor, elf_ndxscn(section));
    if (status == JTS_OK)
        status = jts_eh_frame_read(object->isa, data->d_buf, data->d_size, 0, keep_frame, &cursor);
    jts_map_free(&cursor.targets);
    return status;
}
