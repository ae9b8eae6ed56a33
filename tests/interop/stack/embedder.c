/* A plug-in with its own copy of jitscope. */
#include <jitscope/runtime.h>

bool embedder_run(void);

bool embedder_run(void)
{
    jts_runtime *runtime;
    return jts_runtime_create(NULL, &runtime) == JTS_OK && jts_runtime_destroy(runtime) == JTS_OK;
}
