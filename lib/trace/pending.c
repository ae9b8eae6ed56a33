#include "hook/hooks.h"

__attribute__((weak)) jts_status jts_hooks_observe(jts_runtime *runtime, jts_entry_hook entry,
                                                   jts_exit_hook exit, void *user)
{
    (void)runtime, (void)entry, (void)exit, (void)user;
    return JTS_OK;
}
