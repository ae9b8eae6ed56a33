#include "os/symbols.h"

#include "base/util.h"
#include "os/modules.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_SYMBOL_TABLE_BYTES = 1 << 28 };

typedef ElfW(Ehdr) symbol_file_header;
typedef ElfW(Shdr) symbol_file_section;
typedef ElfW(Sym) symbol_file_entry;

typedef struct symbol_file {
    jts_addr start;
    jts_addr bias;
    int fd;
    union {
        symbol_file_header header;
        char bytes[1024]; /* reaches past the program headers and the build id */
    } head;
} symbol_file;

static jts_status symbol_file_open(const jts_os_module *module, void *user)
{
    symbol_file *file = user;
    if (module->start != file->start || module->path[0] != '/')
        return JTS_OK;
    const int fd = open(module->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return JTS_OK;
    file->bias = module->bias;
    bool same = pread(fd, &file->head, sizeof file->head, 0) == sizeof file->head;
    for (size_t i = 0; same && i < sizeof file->head; i++)
        same = file->head.bytes[i] == ((const char *)jts_pointer(module->start))[i];
    if (same)
        file->fd = fd;
    else
        close(fd);
    return JTS_OK;
}

/* With a terminator after it. */
static void *symbol_file_read(const symbol_file *file, uint64_t offset, uint64_t size)
{
    char *bytes = size <= MOST_SYMBOL_TABLE_BYTES ? calloc(1, (size_t)size + 1) : NULL;
    if (bytes && pread(file->fd, bytes, (size_t)size, (off_t)offset) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

/* Of aliases, the plainest name comes last. */
static int symbol_order(const void *left, const void *right)
{
    const jts_os_symbol *a = left;
    const jts_os_symbol *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    const int underscores = (int)strspn(b->name, "_") - (int)strspn(a->name, "_");
    return underscores ? underscores : (int)strlen(b->name) - (int)strlen(a->name);
}

static void symbols_sort(jts_os_symbols *symbols)
{
    jts_os_symbol *items = symbols->items;
    qsort(items, symbols->count, sizeof *items, symbol_order);
    for (size_t i = 1; i < symbols->count; i++)
        items[i - 1].size = JTS_MIN(items[i - 1].size, items[i].start - items[i - 1].start);
}

static jts_os_symbols symbol_table_read(const symbol_file *file, const symbol_file_section *table,
                                        const symbol_file_section *names)
{
    symbol_file_entry *entries = symbol_file_read(file, table->sh_offset, table->sh_size);
    const size_t count = entries ? table->sh_size / sizeof *entries : 0;
    jts_os_symbols symbols = {.items = calloc(count + 1, sizeof(jts_os_symbol)),
                              .names = symbol_file_read(file, names->sh_offset, names->sh_size)};
    /* The ELF supplement for ARM puts a function's instruction set in its lowest bit. */
    const jts_addr mode_bit = file->head.header.e_machine == EM_ARM;
    for (size_t i = 0; symbols.items && symbols.names && i < count; i++) {
        const symbol_file_entry *entry = &entries[i];
        if (ELF32_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_shndx != SHN_UNDEF &&
            entry->st_size && entry->st_name < names->sh_size)
            symbols.items[symbols.count++] =
                (jts_os_symbol){file->bias + (entry->st_value & ~mode_bit), entry->st_size,
                                symbols.names + entry->st_name};
    }
    free(entries);
    if (symbols.items)
        symbols_sort(&symbols);
    return symbols;
}

jts_os_symbols jts_os_symbols_load(jts_addr start)
{
    jts_os_symbols symbols = {0};
    symbol_file file = {.start = start, .fd = -1};
    (void)jts_os_modules_each(symbol_file_open, &file);
    if (file.fd < 0)
        return symbols;
    const size_t count = file.head.header.e_shnum;
    symbol_file_section *sections =
        symbol_file_read(&file, file.head.header.e_shoff, count * sizeof *sections);
    const symbol_file_section *table = NULL;
    for (size_t i = 0; sections && i < count; i++)
        if (sections[i].sh_type == SHT_SYMTAB || (sections[i].sh_type == SHT_DYNSYM && !table))
            table = &sections[i];
    if (table && table->sh_link < count)
        symbols = symbol_table_read(&file, table, &sections[table->sh_link]);
    free(sections);
    close(file.fd);
    return symbols;
}

void jts_os_symbols_free(jts_os_symbols *symbols)
{
    free(symbols->items);
    free(symbols->names);
    *symbols = (jts_os_symbols){0};
}

static int symbol_holds(const void *key, const void *item)
{
    const jts_addr address = *(const jts_addr *)key;
    const jts_os_symbol *symbol = item;
    return address < symbol->start ? -1 : address - symbol->start >= symbol->size;
}

const jts_os_symbol *jts_os_symbols_find(const jts_os_symbols *symbols, jts_addr address)
{
    if (!symbols->count)
        return NULL;
    return bsearch(&address, symbols->items, symbols->count, sizeof(jts_os_symbol), symbol_holds);
}
