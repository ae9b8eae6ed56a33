/* calls-ours WORK SAVE: sites in the compiled functions, as a JIT's would be. */
#include "bench.h"
#include "work.h"

#include <jitscope/jitscope.h>

enum { ROOM = 24, FUNCTION_BYTES = 128 };

static void add_site(jts_runtime *runtime, const jts_site_options *options, const char *name,
                     long (*function)(long))
{
    uint8_t bytes[ROOM];
    jts_code code = {.name = name, .address = (uintptr_t)function, .size = FUNCTION_BYTES};
    bench_check(
        jts_emit_entry_site(runtime, options, bytes, sizeof bytes, code.address, &code.entry_site));
    bench_check(code.entry_site.size == ROOM ? JTS_OK : JTS_ERR_ARGUMENT);
    bench_patch_text((uintptr_t)function, bytes, sizeof bytes);
    bench_check(jts_code_added(runtime, &code));
}

int main(int argc, char **argv)
{
    jts_site_options options = {.save = JTS_SAVE_DECLARED,
                                .live_at_entry.general = 1 << JTS_X64_RDI,
                                .live_at_exit.general = 1 << JTS_X64_RAX};
    if (argc > 2)
        options = (jts_site_options){.save = strcmp(argv[2], "abi") == 0 ? JTS_SAVE_ARGUMENTS
                                                                         : JTS_SAVE_ALL};
    jts_runtime *runtime;
    bench_check(jts_runtime_create(NULL, &runtime));
    add_site(runtime, &options, "fib", fib);
    add_site(runtime, &options, "square", square);
    const bool right = work(argv[1]);
    bench_check(jts_runtime_destroy(runtime));
    return !right;
}
