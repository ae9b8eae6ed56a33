#include "program.h"
#include "process.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void bind(void *module, const char *name, const void *address)
{
    LLVMValueRef declared = LLVMGetNamedFunction(module, name);
    LLVMTypeRef word = LLVMInt64TypeInContext(LLVMGetModuleContext(module));
    if (declared && LLVMIsDeclaration(declared))
        LLVMReplaceAllUsesWith(
            declared,
            LLVMConstIntToPtr(LLVMConstInt(word, (uintptr_t)address, false), LLVMTypeOf(declared)));
}

/* An element of llvm.global_ctors or llvm.global_dtors. */
typedef struct structor {
    uint32_t priority;
    void (*run)(void);
    void *data;
} structor;

static size_t constructor_count, destructor_count;

/* Makes one of the two tables an ordinary variable, and returns its length. */
static size_t export_table(LLVMModuleRef module, const char *name, const char *exported)
{
    LLVMValueRef table = LLVMGetNamedGlobal(module, name);
    if (!table)
        return 0;
    LLVMSetValueName(table, exported);
    LLVMSetLinkage(table, LLVMExternalLinkage);
    return LLVMGetArrayLength(LLVMGlobalGetValueType(table));
}

void program_prepare(LLVMModuleRef module, jts_runtime *runtime)
{
    process_watch(runtime, bind, module);
    /* ORC has one of its own, whose handlers the C API cannot run. */
    bind(module, "__cxa_atexit", dlsym(RTLD_DEFAULT, "__cxa_atexit"));
    /* The shared libc lacks these. */
    bind(module, "atexit", atexit);
    bind(module, "at_quick_exit", at_quick_exit);
    bind(module, "pthread_atfork", pthread_atfork);
    constructor_count = export_table(module, "llvm.global_ctors", "orc.constructors");
    destructor_count = export_table(module, "llvm.global_dtors", "orc.destructors");
}

/* By priority, and within one in the order given. */
static const structor *sorted(jts_addr address, size_t count)
{
    structor *table = (structor *)address;
    for (size_t i = 1; i < count; i++)
        for (size_t j = i; j > 0 && table[j].priority < table[j - 1].priority; j--) {
            const structor later = table[j - 1];
            table[j - 1] = table[j];
            table[j] = later;
        }
    return table;
}

int program_run(jts_addr (*find)(const char *name, void *user), int argc, char **argv)
{
    const structor *destructors = sorted(find("orc.destructors", NULL), destructor_count);
    for (size_t i = 0; i < destructor_count; i++)
        if (atexit(destructors[i].run) != 0)
            errx(EXIT_FAILURE, "cannot register a destructor");
    const structor *constructors = sorted(find("orc.constructors", NULL), constructor_count);
    for (size_t i = 0; i < constructor_count; i++)
        constructors[i].run();
    return ((int (*)(int, char **, char **))find("main", NULL))(argc, argv, environ);
}
