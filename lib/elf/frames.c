/* Frame descriptions from .eh_frame. The section is not relocated: an FDE's function is simply the
 * target of the relocation on its address field, whatever that relocation's type. */
#include "elf/object.h"

#include "base/error.h"
#include "base/reader.h"
#include "base/util.h"
#include "os/memory.h"
#include "os/system.h"
#include "os/unwinder.h"

#include <stdlib.h>

enum { FDE_ADDRESS_FIELD = 8 };

typedef struct fde_cursor {
    jts_elf_object *object;
    const Elf_Data *section;
    jts_reader records;
    size_t fde_offset; /* of the last one read */
    jts_map targets;   /* from a field's offset to a function's number, from 1 */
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
        uint32_t home;
        for (int i = 0; table && read_relocation(cursor, table, i, &relocation); i++) {
            if (!jts_elf_symbol(object, GELF_R_SYM(relocation.r_info), &symbol, &home))
                continue;
            const jts_elf_function *function =
                jts_elf_function_at(object, home, symbol.st_value + (uint64_t)relocation.r_addend);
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
        cursor->fde_offset = (size_t)(cursor->records.at - (const uint8_t *)cursor->section->d_buf);
        const uint64_t length = jts_get_int(&cursor->records, 4);
        const bool is_fde = jts_get_int(&cursor->records, 4) != 0;
        jts_get(&cursor->records, length - 4);
        if (is_fde) {
            const uint64_t number =
                jts_map_get(&cursor->targets, cursor->fde_offset + FDE_ADDRESS_FIELD);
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

static jts_status keep_frames(fde_cursor *cursor)
{
    return jts_eh_frame_read(cursor->object->isa, cursor->section->d_buf, cursor->section->d_size,
                             0, keep_frame, cursor);
}

/* The JIT's loader has given its copy of the section to libgcc, which finds the FDE of a function
 * whose address is known. 0 if there is none. */
static jts_addr find_loaded_section(fde_cursor cursor)
{
    const void *(*find_fde)(uintptr_t pc, void *bases[3]) =
        (__typeof__(find_fde))jts_os_libgcc_function("_Unwind_Find_FDE");
    while (find_fde && !cursor.records.overrun) {
        const jts_elf_function *function = next_fde_function(&cursor);
        void *bases[3];
        const void *fde = function && function->code.address
                              ? find_fde((uintptr_t)function->code.address, bases)
                              : NULL;
        if (fde)
            return (uintptr_t)fde - cursor.fde_offset;
    }
    return 0;
}

static bool copy_loaded_section(uint8_t *copy, jts_addr loaded, size_t size)
{
    const size_t page = jts_os_page_size();
    for (size_t at = 0; at < size; at += page)
        if (!jts_os_try_copy(copy + at, loaded + at, JTS_MIN(page, size - at)))
            return false;
    return true;
}

/* A linker may drop or reorder records, so the copy must agree with all that is known. */
static jts_status check_loaded_fde(jts_addr address, size_t size, const jts_frame *frame,
                                   void *cursor)
{
    (void)frame;
    const jts_elf_function *function = next_fde_function(cursor);
    const bool agrees =
        !function || (size == function->code.size &&
                      (!function->code.address || address == function->code.address));
    return agrees ? JTS_OK : JTS_ERR_FORMAT;
}

static jts_status keep_base(jts_addr address, size_t size, const jts_frame *frame, void *user)
{
    (void)size, (void)frame;
    fde_cursor *cursor = user;
    const jts_elf_function *function = next_fde_function(cursor);
    if (function && address > function->offset &&
        !jts_map_put(&cursor->object->bases, function->section, address - function->offset))
        return JTS_FAIL_MEMORY();
    return JTS_OK;
}

static jts_status keep_bases(fde_cursor *cursor)
{
    const jts_isa isa = cursor->object->isa;
    const size_t size = cursor->section->d_size;
    const jts_addr loaded = find_loaded_section(*cursor);
    uint8_t *copy = malloc(size);
    if (!copy)
        return JTS_FAIL_MEMORY();
    fde_cursor trial = *cursor;
    jts_status status = JTS_ERR_NOT_FOUND;
    if (loaded && copy_loaded_section(copy, loaded, size))
        status = jts_eh_frame_read(isa, copy, size, loaded, check_loaded_fde, &trial);
    if (status == JTS_OK)
        status = jts_eh_frame_read(isa, copy, size, loaded, keep_base, cursor);
    free(copy);
    return status == JTS_ERR_MEMORY ? status : JTS_OK;
}

static jts_status with_fdes(jts_elf_object *object, jts_status (*use)(fde_cursor *))
{
    Elf_Scn *section = find_eh_frame(object->elf);
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf)
        return JTS_OK;
    fde_cursor cursor = {
        .object = object, .section = data, .records = jts_reader_over(data->d_buf, data->d_size)};
    jts_status status = index_targets(&cursor, elf_ndxscn(section));
    if (status == JTS_OK)
        status = use(&cursor);
    jts_map_free(&cursor.targets);
    return status;
}

jts_status jts_elf_place_by_frames(jts_elf_object *object)
{
    return with_fdes(object, keep_bases);
}

jts_status jts_elf_read_frames(jts_elf_object *object)
{
    return with_fdes(object, keep_frames);
}
