/* Tells subscribers of the native libraries as they are loaded. */
#include "sample/state.h"

#include "base/error.h"
#include "os/modules.h"
#include "stack/stacks.h"

#include <stdlib.h>
#include <string.h>

static atomic_bool loader_in_doubt;

static void *try_the_loader(void *unused)
{
    (void)jts_os_modules_version();
    loader_in_doubt = false;
    return unused;
}

void jts_stream_probe_loader(void)
{
    loader_in_doubt = true;
    jts_os_run_or_abandon(try_the_loader);
}

void jts_library_list_free(jts_library_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((char *)list->items[i].path);
    free(list->items);
    *list = (jts_library_list){0};
}

static jts_status list_library(const jts_os_module *module, void *user)
{
    jts_library_list *list = user;
    if (module->code_end <= module->start)
        return JTS_OK;
    char *path = strdup(module->path);
    if (path && JTS_ARRAY_PUSH(list, (jts_library){path, module->start, module->code_end}))
        return JTS_OK;
    free(path);
    return JTS_FAIL_MEMORY();
}

static bool library_is_listed(const jts_library_list *list, const jts_library *library)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].start == library->start && !strcmp(list->items[i].path, library->path))
            return true;
    return false;
}

jts_status jts_stream_refresh_libraries(jts_sampler *sampler)
{
    if (sampler->libraries.count && loader_in_doubt)
        return JTS_OK;
    const uint64_t version = jts_os_modules_version();
    if (sampler->libraries.count && version == sampler->libraries_version)
        return JTS_OK;
    JTS_TRY(jts_stacks_prepare_native(sampler->runtime));
    jts_library_list loaded = {0};
    const jts_status status = jts_os_modules_each(list_library, &loaded);
    if (status != JTS_OK) {
        jts_library_list_free(&loaded);
        return status;
    }
    for (size_t i = 0; i < loaded.count; i++)
        if (!library_is_listed(&sampler->libraries, &loaded.items[i]))
            for (const jts_subscription *to = sampler->subscriptions; to; to = to->next)
                to->subscriber->library(&loaded.items[i], to->user);
    jts_library_list_free(&sampler->libraries);
    sampler->libraries = loaded;
    sampler->libraries_version = version;
    return JTS_OK;
}
