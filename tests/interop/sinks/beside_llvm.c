/* A program to debug: our function calls one that the library in argv[1] compiles with LLVM. */
#include "functions.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    jts_runtime *runtime = test_runtime("gdb");
    void *library = dlopen(argv[1], RTLD_LAZY);
    require(library);
    uint64_t (*compile)(void) = (uint64_t(*)(void))dlsym(library, "compile_with_llvm");
    test_function ours;
    test_function_build(&ours, jts_machine_isa(test_machine()),
                        (jts_frame){.prologue = JTS_PROLOGUE_FRAMELESS}, false, compile());
    test_function_load(&ours);
    ours.code.name = "ours";
    assert_ok(jts_code_added(runtime, &ours.code));
    require(test_call(ours.entry, 42) == 42);
    return jts_runtime_destroy(runtime);
}
