#include "os/unwinder.h"

#include "base/util.h"

#include <dlfcn.h>

extern void __register_frame(void *fde) __attribute__((weak));
extern void __deregister_frame(void *fde) __attribute__((weak));
extern void __register_frame_info_table(void *table, jts_unwinder_object *object)
    __attribute__((weak));
extern void *__deregister_frame_info(const void *table) __attribute__((weak));

void *jts_os_libgcc_function(const char *name)
{
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_NODELETE);
    void *function = library ? dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    return function;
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

jts_unwinder jts_os_unwinder(void)
{
    jts_unwinder unwinder = {JTS_UNWINDER_FUNCTION(__register_frame),
                             JTS_UNWINDER_FUNCTION(__deregister_frame),
                             JTS_UNWINDER_FUNCTION(__register_frame_info_table),
                             JTS_UNWINDER_FUNCTION(__deregister_frame_info)};
    if (!unwinder.add_fde || !unwinder.remove_fde)
        return (jts_unwinder){0};
    if (!unwinder.add_table || !unwinder.remove_table || !unwinder_keeps_a_list(&unwinder))
        return (jts_unwinder){.add_fde = unwinder.add_fde, .remove_fde = unwinder.remove_fde};
    return unwinder;
}

bool jts_os_unwinder_has_searched(const jts_unwinder_object *object)
{
    /* The first word is the lowest address covered, or all ones until a search works that out. */
    return (uintptr_t)object->words[0] != UINTPTR_MAX;
}
