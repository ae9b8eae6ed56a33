#include "os/plugin.h"

#include <dlfcn.h>
#include <stddef.h>

void *jts_os_plugin_function(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        (void)dlerror(); /* or the host would find it */
    return function;
}
