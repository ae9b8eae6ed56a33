#include "report/symbols.h"

#include "base/error.h"
#include "report/input.h"
#include "report/text.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <libiberty/demangle.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Until the table is settled, `tag` ranks the symbols that share a start: the lowest wins. */
enum { RANK_LOCAL = 1, RANK_SIZELESS = 2 };

static int compare_symbols(const void *left, const void *right)
{
    const jts_native_symbol *a = left;
    const jts_native_symbol *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->tag != b->tag ? (a->tag < b->tag ? -1 : 1) : strcmp(a->name, b->name);
}

static uint32_t find_outer(const jts_native_symbol *items, size_t before, uint64_t at)
{
    while (before && items[before - 1].end <= at)
        before = items[before - 1].outer;
    return (uint32_t)before;
}

/* Sorts, and drops aliases and the labels inside functions. A sizeless symbol ends at the next. */
static void settle_symbols(jts_symbols *symbols)
{
    jts_native_symbol *items = symbols->list.items;
    if (!items)
        return;
    qsort(items, symbols->list.count, sizeof *items, compare_symbols);
    size_t kept = 0;
    for (size_t i = 0; i < symbols->list.count; i++) {
        jts_native_symbol symbol = items[i];
        if (kept && items[kept - 1].start == symbol.start)
            continue;
        if (kept && items[kept - 1].tag & RANK_SIZELESS)
            items[kept - 1].end = JTS_MIN(items[kept - 1].end, symbol.start);
        symbol.outer = find_outer(items, kept, symbol.start);
        if (!symbol.outer || !(symbol.tag & RANK_SIZELESS))
            items[kept++] = symbol;
    }
    symbols->list.count = kept;
    for (size_t i = 0; i < kept; i++)
        items[i].tag = 0;
}

/* A log may name anything, and opening a device or waiting on a pipe must not follow from that. */
static int open_regular_file(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return -1;
    errno = S_ISDIR(facts.st_mode) ? EISDIR : ENOEXEC;
    return S_ISREG(facts.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static bool has_checksum(int fd, uint32_t expected)
{
    uint8_t block[16 << 10];
    uLong crc = 0;
    ssize_t count;
    for (off_t at = 0; (count = pread(fd, block, sizeof block, at)) > 0; at += count)
        crc = crc32(crc, block, (uInt)count);
    return crc == expected;
}

static int open_by_build_id(Dwfl_Module *module, const char *sysroot)
{
    const unsigned char *id;
    GElf_Addr ignored;
    const int size = dwfl_module_build_id(module, &id, &ignored);
    char path[PATH_MAX];
    jts_writer out = jts_writer_over(path, sizeof path);
    jts_put_format(&out, "%s/usr/lib/debug/.build-id/", sysroot);
    for (int i = 0; i < size; i++)
        jts_put_format(&out, i ? "%02x" : "%02x/", id[i]);
    jts_put_string(&out, ".debug");
    return size > 0 && out.status == JTS_OK ? open_regular_file(path) : -1;
}

static int open_by_debug_link(const char *binary, const char *sysroot, const char *link,
                              uint32_t checksum)
{
    const char *inside =
        strncmp(binary, sysroot, strlen(sysroot)) ? binary : binary + strlen(sysroot);
    const struct {
        const char *root, *top, *beside, *folder;
    } places[] = {{"", "", binary, ""},
                  {"", "", binary, ".debug/"},
                  {sysroot, "/usr/lib/debug/", inside, ""}};
    for (size_t i = 0; i < JTS_COUNT(places); i++) {
        const char *slash = strrchr(places[i].beside, '/');
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s%.*s%s%s", places[i].root, places[i].top,
                 slash ? (int)(slash + 1 - places[i].beside) : 0, places[i].beside,
                 places[i].folder, link);
        const int fd = open_regular_file(path);
        if (fd >= 0 && has_checksum(fd, checksum))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

/* libdwfl's own search knows no sysroot, and may go to the network. */
static int find_debug_file(Dwfl_Module *module, void **sysroot, const char *binary, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)base, (void)file, (void)found;
    int fd = open_by_build_id(module, *sysroot);
    if (fd < 0 && link)
        fd = open_by_debug_link(binary, *sysroot, link, checksum);
    errno = 0; /* anything else would keep libdwfl from the dynamic symbols */
    return fd;
}

typedef JTS_ARRAY(GElf_Phdr) code_segments;

/* Each segment's p_offset becomes its place in the layout. */
static bool read_code_segments(Elf *elf, jts_layout layout, code_segments *segments,
                               uint64_t *code_end)
{
    GElf_Phdr first = {0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (first.p_type != PT_LOAD)
            first = segment;
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        if (layout == JTS_LAYOUT_MODULE)
            segment.p_offset = segment.p_vaddr - first.p_vaddr + first.p_offset;
        *code_end = segment.p_offset + segment.p_memsz;
        if (!JTS_ARRAY_PUSH(segments, segment))
            return false;
    }
    return true;
}

static const GElf_Phdr *segment_holding(const code_segments *segments, GElf_Addr address)
{
    for (size_t i = 0; i < segments->count; i++)
        if (address - segments->items[i].p_vaddr < segments->items[i].p_memsz)
            return &segments->items[i];
    return NULL;
}

/* False for anything but code. */
static bool read_symbol(Dwfl_Module *module, int index, const code_segments *segments,
                        jts_native_symbol *out)
{
    GElf_Sym symbol;
    GElf_Addr address;
    GElf_Word section_index;
    Elf *elf;
    const char *name =
        dwfl_module_getsym_info(module, index, &symbol, &address, &section_index, &elf, NULL);
    const GElf_Phdr *segment = name ? segment_holding(segments, address) : NULL;
    if (!segment || section_index == SHN_UNDEF)
        return false;

    const int type = GELF_ST_TYPE(symbol.st_info);
    const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    uint64_t size = symbol.st_size;
    if (!is_function || !size) {
        /* Assemblers mark where code and data begin with labels that start with '$'. */
        GElf_Shdr section;
        if (type == STT_SECTION || type == STT_TLS || !*name || *name == '$' ||
            !gelf_getshdr(elf_getscn(elf, section_index), &section) ||
            !(section.sh_flags & SHF_EXECINSTR) || address - section.sh_addr >= section.sh_size)
            return false;
        size = size ? size : section.sh_addr + section.sh_size - address;
    }
    const uint64_t offset = address - segment->p_vaddr + segment->p_offset;
    const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
    *out = (jts_native_symbol){offset, offset + size, name,
                               .tag = (symbol.st_size ? 0u : RANK_SIZELESS) |
                                      (is_local ? RANK_LOCAL : 0u)};
    return true;
}

static jts_status read_module(jts_symbols *symbols, Dwfl_Module *module, jts_layout layout)
{
    GElf_Addr bias;
    code_segments segments = {0};
    const int count = dwfl_module_getsymtab(module);
    const bool fits = read_code_segments(dwfl_module_getelf(module, &bias), layout, &segments,
                                         &symbols->code_end) &&
                      JTS_ARRAY_RESERVE(&symbols->list, (size_t)JTS_MAX(count, 0));
    for (int i = 0; fits && i < count; i++)
        symbols->list.count +=
            read_symbol(module, i, &segments, &symbols->list.items[symbols->list.count]);
    free(segments.items);
    settle_symbols(symbols);
    return fits ? JTS_OK : JTS_FAIL_MEMORY();
}

jts_status jts_symbols_read_elf(jts_symbols *symbols, const char *path, const char *sysroot,
                                jts_layout layout)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    symbols->elf = dwfl_begin(&callbacks);
    if (!symbols->elf)
        return JTS_FAIL_MEMORY();
    const int fd = open_regular_file(path);
    if (fd < 0)
        return JTS_FAIL_SYSTEM("cannot open %s", path);
    Dwfl_Module *module = dwfl_report_elf(symbols->elf, path, path, fd, 0, true);
    if (!module) {
        close(fd);
        return JTS_FAIL(JTS_ERR_FORMAT, "cannot read %s: %s", path, dwfl_errmsg(-1));
    }
    dwfl_report_end(symbols->elf, NULL, NULL);

    void **user;
    dwfl_module_info(module, &user, NULL, NULL, NULL, NULL, NULL, NULL);
    *user = (void *)(sysroot ? sysroot : "");
    return read_module(symbols, module, layout);
}

static jts_status parse_list(jts_symbols *symbols, const jts_input *in)
{
    /* node prints a warning about versions on the line before the list. */
    const char *start = in->at + strspn(in->at, "\xef\xbb\xbf \t\r\n");
    if (*start != '[' && strstr(start, "\n["))
        start = strstr(start, "\n[");
    json_error_t error;
    symbols->json = json_loadb(start, (size_t)(in->end - start), 0, &error);
    if (!json_is_array(symbols->json))
        return JTS_FAIL(JTS_ERR_FORMAT, "%s is not a list from --serialize-vm-symbols: %s",
                        in->name, symbols->json ? "it is no JSON array" : error.text);

    for (size_t i = 0; i < json_array_size(symbols->json); i++) {
        const char *name;
        json_int_t from;
        json_int_t to;
        if (json_unpack(json_array_get(symbols->json, i), "[sII]", &name, &from, &to) != 0)
            return JTS_FAIL(JTS_ERR_FORMAT, "%s: entry %zu is not [name, start, end]", in->name,
                            i + 1);
        const jts_native_symbol symbol = {(uint64_t)from, (uint64_t)to, name,
                                          .tag = (uint32_t)i << 2};
        if (symbol.start < symbol.end && !JTS_ARRAY_PUSH(&symbols->list, symbol))
            return JTS_FAIL_MEMORY();
    }
    settle_symbols(symbols);
    return JTS_OK;
}

jts_status jts_symbols_read_list(jts_symbols *symbols, const char *path)
{
    enum { MAX_LIST_BYTES = 512 << 20 };
    jts_input in;
    JTS_TRY(jts_input_open(&in, path));
    jts_status status = jts_input_need(&in, MAX_LIST_BYTES);
    if (status == JTS_OK)
        status = in.ended ? parse_list(symbols, &in)
                          : JTS_FAIL(JTS_ERR_LIMIT, "%s is larger than 512 MiB", path);
    jts_input_close(&in);
    return status;
}

void jts_symbols_free(jts_symbols *symbols)
{
    free(symbols->list.items);
    dwfl_end(symbols->elf);
    json_decref(symbols->json);
    *symbols = (jts_symbols){0};
}

size_t jts_symbols_from(const jts_symbols *symbols, uint64_t at)
{
    size_t low = 0;
    size_t high = symbols->list.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (symbols->list.items[middle].start < at)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

jts_native_symbol *jts_symbols_find(const jts_symbols *symbols, uint64_t at)
{
    const uint32_t found = find_outer(symbols->list.items, jts_symbols_from(symbols, at + 1), at);
    return found ? &symbols->list.items[found - 1] : NULL;
}

void jts_put_symbol_name(jts_writer *out, const jts_native_symbol *symbol)
{
    const char *version = *symbol->name ? strchr(symbol->name + 1, '@') : NULL;
    char *bare = version ? strndup(symbol->name, (size_t)(version - symbol->name)) : NULL;
    const char *name = bare ? bare : symbol->name;
    char *demangled = cplus_demangle(name, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
    jts_put_decoded(out, jts_span_of(demangled ? demangled : name), JTS_SPELLING_RAW);
    free(demangled);
    free(bare);
}
