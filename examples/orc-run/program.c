#include "program.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static jts_runtime *thread_runtime;

typedef struct thread_start {
    void *(*run)(void *);
    void *argument;
} thread_start;

/* Only attached threads are sampled. */
static void *run_attached(void *argument)
{
    const thread_start start = *(thread_start *)argument;
    free(argument);
    if (jts_thread_attach(thread_runtime, NULL) != JTS_OK)
        warnx("a thread is not sampled: %s", jts_error_message());
    return start.run(start.argument);
}

static int create_attached(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*run)(void *), void *argument)
{
    thread_start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (thread_start){run, argument};
    const int error = pthread_create(thread, attributes, run_attached, start);
    if (error)
        free(start);
    return error;
}

static void bind(LLVMModuleRef module, const char *name, uintptr_t address)
{
    LLVMValueRef declared = LLVMGetNamedFunction(module, name);
    LLVMTypeRef word = LLVMInt64TypeInContext(LLVMGetModuleContext(module));
    if (declared && LLVMIsDeclaration(declared))
        LLVMReplaceAllUsesWith(
            declared, LLVMConstIntToPtr(LLVMConstInt(word, address, false), LLVMTypeOf(declared)));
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
    thread_runtime = runtime;
    bind(module, "pthread_create", (uintptr_t)create_attached);
    /* ORC has one of its own, whose handlers the C API cannot run. */
    bind(module, "__cxa_atexit", (uintptr_t)dlsym(RTLD_DEFAULT, "__cxa_atexit"));
    /* The shared libc lacks these. */
    bind(module, "atexit", (uintptr_t)atexit);
    bind(module, "at_quick_exit", (uintptr_t)at_quick_exit);
    bind(module, "pthread_atfork", (uintptr_t)pthread_atfork);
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
