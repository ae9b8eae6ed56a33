#include "elf/object.h"

#include "base/error.h"
#include "base/util.h"
#include "runtime/runtime.h"

#include <stdlib.h>

typedef struct added_function {
    jts_addr address;
    uint64_t id;
} added_function;

struct jts_elf {
    jts_runtime *runtime;
    size_t count;
    added_function functions[];
};

static jts_status open_object(jts_elf_object *object, const jts_isa_info *isa, const void *image)
{
    object->image = malloc(object->size);
    if (!object->image)
        return JTS_FAIL_MEMORY();
    memcpy(object->image, image, object->size);
    elf_version(EV_CURRENT);
    object->elf = elf_memory(object->image, object->size);
    GElf_Ehdr header;
    if (!gelf_getehdr(object->elf, &header) || header.e_type != ET_REL)
        return JTS_FAIL(JTS_ERR_FORMAT, "the image is not a relocatable ELF object");
    if (header.e_machine != isa->elf_machine)
        return JTS_FAIL(JTS_ERR_FORMAT, "the object is not for %s", isa->name);
    return JTS_OK;
}

static jts_status list_function(jts_elf_object *object, const GElf_Sym *symbol, uint32_t section,
                                const char *name)
{
    const jts_elf_function function = {.code = {.name = name,
                                                .size = (size_t)symbol->st_size,
                                                .thumb = symbol->st_value & object->mode_bits},
                                       .section = section,
                                       .offset = (uint32_t)(symbol->st_value & ~object->mode_bits)};
    const uint64_t place = jts_elf_place(section, function.offset);
    const bool is_alias = jts_map_get(&object->by_place, place);
    if (is_alias || (JTS_ARRAY_PUSH(&object->functions, function) &&
                     jts_map_put(&object->by_place, place, object->functions.count)))
        return JTS_OK;
    return JTS_FAIL_MEMORY();
}

/* Returns the number of the section that holds their names. */
static size_t find_symbols(jts_elf_object *object)
{
    size_t names = SHN_UNDEF;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(object->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_SYMTAB) {
            object->symbols = elf_getdata(section, NULL);
            names = header.sh_link;
        } else if (header.sh_type == SHT_SYMTAB_SHNDX) {
            object->symbol_sections = elf_getdata(section, NULL);
        }
    }
    return names;
}

static jts_status list_functions(jts_elf_object *object, const jts_elf_options *options)
{
    const size_t names = find_symbols(object);
    if (!object->symbols)
        return JTS_FAIL(JTS_ERR_FORMAT, "the object has no symbol table, or is cut short");

    GElf_Sym symbol;
    uint32_t section;
    for (size_t i = 0; jts_elf_symbol(object, i, &symbol, &section); i++) {
        const char *name = elf_strptr(object->elf, names, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size || !name ||
            section == SHN_UNDEF)
            continue;
        GElf_Shdr home;
        const uint64_t offset = symbol.st_value & ~object->mode_bits;
        if (!gelf_getshdr(elf_getscn(object->elf, section), &home) || home.sh_size > object->size ||
            offset > home.sh_size || symbol.st_size > home.sh_size - offset)
            return JTS_FAIL(JTS_ERR_FORMAT, "function %s lies outside the object", name);
        JTS_TRY(list_function(object, &symbol, section, name));
        if (jts_map_get(&object->bases, section))
            continue;
        jts_addr base = home.sh_addr;
        if (options->find_function) {
            const bool global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
            const jts_addr address = global ? options->find_function(name, options->user) : 0;
            base = address ? (address & ~object->mode_bits) - offset : 0;
        }
        if (base && !jts_map_put(&object->bases, section, base))
            return JTS_FAIL_MEMORY();
    }
    return JTS_OK;
}

/* Returns a function that is left without an address, or NULL. */
static const jts_elf_function *assign_addresses(jts_elf_object *object)
{
    const jts_elf_function *unplaced = NULL;
    for (size_t i = 0; i < object->functions.count; i++) {
        jts_elf_function *function = &object->functions.items[i];
        const jts_addr base = jts_map_get(&object->bases, function->section);
        if (base)
            function->code.address = base + function->offset;
        else
            unplaced = function;
    }
    return unplaced;
}

static jts_status place_functions(jts_elf_object *object)
{
    if (!assign_addresses(object))
        return JTS_OK;
    JTS_TRY(jts_elf_place_by_frames(object));
    const jts_elf_function *unplaced = assign_addresses(object);
    if (unplaced)
        return JTS_FAIL(JTS_ERR_NOT_FOUND,
                        "nothing tells where the section of function %s is loaded",
                        unplaced->code.name);
    return JTS_OK;
}

static jts_status complete_code(jts_elf_function *function, const jts_elf_options *options,
                                jts_code *code)
{
    function->frame = (jts_frame){
        .steps = function->steps.items, .count = function->steps.count, .own_unwind_data = true};
    *code = function->code;
    code->frame = function->described ? &function->frame : NULL;
    code->lines = function->lines.items;
    code->line_count = function->lines.count;
    code->inlined = function->inlined.items;
    code->inlined_count = function->inlined.count;
    if (options->prepare)
        JTS_TRY(options->prepare(code, options->user));

    /* The compiler counted from the first byte, and steps count from the end of the site. */
    const int32_t site_bytes = (int32_t)code->entry_site.size;
    for (size_t i = 0; i < function->steps.count; i++)
        function->steps.items[i].offset = JTS_MAX(function->steps.items[i].offset - site_bytes, 0);
    return JTS_OK;
}

static jts_status add_functions(jts_elf_object *object, const jts_elf_options *options,
                                jts_elf *added)
{
    jts_code *codes = calloc(added->count + 1, sizeof *codes);
    jts_status status = codes ? JTS_OK : JTS_FAIL_MEMORY();
    for (size_t i = 0; i < added->count && status == JTS_OK; i++)
        status = complete_code(&object->functions.items[i], options, &codes[i]);
    if (status == JTS_OK)
        status = jts_code_added_batch(added->runtime, codes, added->count);
    for (size_t i = 0; i < added->count && status == JTS_OK; i++) {
        jts_code_info info = {0};
        jts_code_lookup(added->runtime, codes[i].address, &info, NULL, 0);
        added->functions[i] = (added_function){codes[i].address, info.id};
    }
    free(codes);
    return status;
}

static jts_status add_object(jts_runtime *runtime, jts_elf_object *object, const void *image,
                             const jts_elf_options *options, jts_elf **added)
{
    JTS_TRY(open_object(object, &runtime->arch->info, image));
    JTS_TRY(list_functions(object, options));
    JTS_TRY(place_functions(object));
    JTS_TRY(jts_elf_read_frames(object));
    JTS_TRY(jts_elf_read_lines(object));
    *added = malloc(sizeof **added + object->functions.count * sizeof(added_function));
    if (!*added)
        return JTS_FAIL_MEMORY();
    **added = (jts_elf){.runtime = runtime, .count = object->functions.count};
    return add_functions(object, options, *added);
}

static void close_object(jts_elf_object *object)
{
    for (size_t i = 0; i < object->functions.count; i++) {
        free(object->functions.items[i].steps.items);
        free(object->functions.items[i].lines.items);
        free(object->functions.items[i].inlined.items);
    }
    free(object->functions.items);
    jts_map_free(&object->by_place);
    jts_map_free(&object->bases);
    dwfl_end(object->debug);
    free(object->debug_image);
    elf_end(object->elf);
    free(object->image);
}

jts_status jts_elf_added(jts_runtime *runtime, const void *image, size_t size,
                         const jts_elf_options *options, jts_elf **object)
{
    static const jts_elf_options defaults;
    if (object)
        *object = NULL;
    if (!runtime || !image || !size)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL, or the image is NULL or empty");
    jts_elf_object read = {
        .isa = runtime->arch->info.isa, .mode_bits = runtime->arch->mode_bits, .size = size};
    jts_elf *added = NULL;
    const jts_status status =
        add_object(runtime, &read, image, options ? options : &defaults, &added);
    close_object(&read);
    if (status == JTS_OK && object)
        *object = added;
    else
        free(added);
    return status;
}

void jts_elf_removed(jts_elf *object)
{
    for (size_t i = 0; object && i < object->count; i++) {
        const added_function *function = &object->functions[i];
        jts_code_info info;
        if (jts_code_lookup(object->runtime, function->address, &info, NULL, 0) &&
            info.id == function->id)
            (void)jts_code_removed(object->runtime, function->address);
    }
    free(object);
}
