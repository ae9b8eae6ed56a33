#include "os/unwinder.h"

#include "base/util.h"
#include "os/imports.h"

#include <dlfcn.h>
#include <sys/auxv.h>

extern void __register_frame(void *fde) __attribute__((weak));
extern void __deregister_frame(void *fde) __attribute__((weak));
extern void __register_frame_info_table(void *table, jts_unwinder_object *object)
    __attribute__((weak));
extern void *__deregister_frame_info(const void *table) __attribute__((weak));
/* Under names of our own, as <unwind.h> differs between ISAs. */
extern uintptr_t jts_unwinder_pc(void *, int *) __asm__("_Unwind_GetIPInfo") __attribute__((weak));
extern uintptr_t jts_unwinder_cfa(void *) __asm__("_Unwind_GetCFA") __attribute__((weak));
extern uintptr_t jts_unwinder_reg(void *, int) __asm__("_Unwind_GetGR") __attribute__((weak));

/* libgcc's struct dwarf_eh_bases. */
typedef struct unwinder_bases {
    uintptr_t text;
    uintptr_t data;
    uintptr_t function;
} unwinder_bases;

typedef const void *(*unwinder_search)(void *pc, unwinder_bases *bases);

/* Registering an FDE makes libgcc take locks in every later throw, which a fork or a signal can
 * leave held, and up to version 12 it lets one JIT's tables hide another's. So where libgcc_s calls
 * its search through a slot, we follow that search with our own and register nothing. */
static struct {
    _Atomic(void *) *slot;
    _Atomic(unwinder_search) original;
    _Atomic(jts_fde_finder) finder;
} unwinder_asking;

static void *open_libgcc(void)
{
    return dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_NODELETE);
}

void *jts_os_libgcc_function(const char *name)
{
    void *library = open_libgcc();
    void *function = library ? dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    return function;
}

static const void *unwinder_search_all(void *pc, unwinder_bases *bases)
{
    const void *fde = atomic_load(&unwinder_asking.original)(pc, bases);
    if (fde)
        return fde;
    *bases = (unwinder_bases){0};
    return atomic_load(&unwinder_asking.finder)((uintptr_t)pc, &bases->function);
}

void jts_os_unwinder_keep_asking(void)
{
    void *original = (void *)atomic_load(&unwinder_asking.original);
    if (atomic_load(unwinder_asking.slot) == original)
        atomic_compare_exchange_strong(unwinder_asking.slot, &original,
                                       (void *)unwinder_search_all);
}

static bool unwinder_make_ask(jts_fde_finder finder)
{
    void *library = getauxval(AT_BASE) ? open_libgcc() : NULL; /* not in a static program */
    if (!library)
        return false;
    void *(*search_once)(void *pc) =
        (void *(*)(void *))dlsym(library, "_Unwind_FindEnclosingFunction");
    if (search_once) {
        search_once((void *)search_once); /* which binds the slot */
        unwinder_asking.slot = jts_os_import_slot(library, "_Unwind_Find_FDE");
    }
    dlclose(library);
    if (!unwinder_asking.slot)
        return false;
    jts_os_stay_loaded();
    unwinder_asking.finder = finder;
    void *original = atomic_load(unwinder_asking.slot);
    do /* another copy of jitscope may be doing the same */
        unwinder_asking.original = (unwinder_search)original;
    while (!atomic_compare_exchange_strong(unwinder_asking.slot, &original,
                                           (void *)unwinder_search_all));
    return true;
}

/* A list shows itself by linking one object to the other. */
static bool unwinder_keeps_a_list(const jts_unwinder *unwinder)
{
    /* libgcc will not remove a table that begins with a zero word, so each has an empty section. */
    static const uint32_t empty_section;
    static const void *tables[2][2] = {{&empty_section}, {&empty_section}};
    static jts_unwinder_object objects[2];
    bool linked = false;
    for (size_t i = 0; i < 2; i++)
        unwinder->add_table((void *)tables[i], &objects[i]);
    for (size_t i = 0; i < JTS_COUNT(objects[0].words); i++)
        linked |= objects[1].words[i] == &objects[0] || objects[0].words[i] == &objects[1];
    for (size_t i = 0; i < 2; i++)
        unwinder->remove_table((const void *)tables[i]);
    return linked;
}

jts_unwinder jts_os_unwinder(jts_fde_finder finder)
{
    const bool asks = unwinder_make_ask(finder);
    jts_unwinder unwinder = {asks, JTS_UNWINDER_FUNCTION(__register_frame),
                             JTS_UNWINDER_FUNCTION(__deregister_frame),
                             JTS_UNWINDER_FUNCTION(__register_frame_info_table),
                             JTS_UNWINDER_FUNCTION(__deregister_frame_info)};
    /* A program with an unwinder of its own needs both, as backtrace() still uses libgcc_s. */
    if (!unwinder.add_fde || !unwinder.remove_fde ||
        (asks && (void *)unwinder.add_fde == jts_os_libgcc_function("__register_frame")))
        return (jts_unwinder){.asks = asks};
    if (!unwinder.add_table || !unwinder.remove_table || !unwinder_keeps_a_list(&unwinder)) {
        unwinder.add_table = NULL;
        unwinder.remove_table = NULL;
    }
    return unwinder;
}

jts_unwinder_context jts_os_unwinder_context(void)
{
    jts_unwinder_context context = {jts_unwinder_pc, jts_unwinder_cfa, jts_unwinder_reg};
    if (!context.pc)
        context = (jts_unwinder_context){
            (__typeof__(context.pc))jts_os_libgcc_function("_Unwind_GetIPInfo"),
            (__typeof__(context.cfa))jts_os_libgcc_function("_Unwind_GetCFA"),
            (__typeof__(context.reg))jts_os_libgcc_function("_Unwind_GetGR")};
    return context.pc && context.cfa && context.reg ? context : (jts_unwinder_context){0};
}

bool jts_os_unwinder_has_searched(const jts_unwinder_object *object)
{
    /* The first word is the lowest address covered, or all ones until a search works that out. */
    return (uintptr_t)object->words[0] != UINTPTR_MAX;
}
