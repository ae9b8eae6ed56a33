#include "runtime/runtime.h"

const jts_module jts_hooks_module = {0};

#include "hook/hooks.h"

const jts_frame *jts_hooks_site_frame(const jts_runtime *runtime, jts_site site)
{
    (void)runtime;
    (void)site;
    return NULL;
}

uintptr_t jts_hooks_resolve(const jts_runtime *runtime, uintptr_t location)
{
    (void)runtime;
    return location;
}
