/* orc-run PROGRAM.bc [ARG...]: runs LLVM IR in the ORC JIT, with jitscope told of all its code. */
#include "process.h"
#include "program.h"

#include <jitscope/elf.h>
#include <jitscope/jitscope.h>

#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Bytes of no-ops that LLVM leaves at the start of each function. */
#define SITE_ROOM "32"

static jts_runtime *runtime;
static LLVMOrcLLJITRef jit;
static LLVMMemoryBufferRef object;

static void check(jts_status status)
{
    if (status != JTS_OK)
        errx(EXIT_FAILURE, "%s", jts_error_message());
}

static void check_llvm(LLVMErrorRef error)
{
    if (error)
        errx(EXIT_FAILURE, "%s", LLVMGetErrorMessage(error));
}

/* The linker consumes the object, and jitscope can read it only once it has addresses. */
static LLVMErrorRef keep_object(void *user, LLVMMemoryBufferRef *emitted)
{
    (void)user;
    object = LLVMCreateMemoryBufferWithMemoryRangeCopy(LLVMGetBufferStart(*emitted),
                                                       LLVMGetBufferSize(*emitted), "object");
    return NULL;
}

static jts_addr find_function(const char *name, void *user)
{
    (void)user;
    LLVMOrcExecutorAddress address = 0;
    LLVMConsumeError(LLVMOrcLLJITLookup(jit, &address, name));
    return address;
}

/* LLVM's pages are not writable, and it keeps no alias of them, so write as a debugger does. */
static bool write_code(jts_addr address, const void *bytes, size_t size, void *user)
{
    (void)user;
    const int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    const bool written = pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
    close(memory);
    return written;
}

/* LLVM's long no-op. Functions in assembly, and thunks that LLVM adds, start with none. */
static bool has_room(const char *code)
{
    return memcmp(code + strspn(code, "\x66\x2e"), "\x0f\x1f", 2) == 0;
}

static jts_status emit_site(jts_code *code, void *user)
{
    enum { ROOM = 32, X64_NOP = 0x90 };
    /* Not JTS_SAVE_ARGUMENTS: LLVM gives static functions conventions of its own. */
    static const jts_site_options options = {.patchable = true};
    uint8_t site[ROOM];
    memset(site, X64_NOP, sizeof site);
    code->tier = JTS_TIER_OPTIMIZED;
    if (code->size < ROOM || !has_room((const char *)code->address))
        return JTS_OK;
    check(jts_emit_entry_site(runtime, &options, site, sizeof site, code->address,
                              &code->entry_site));
    if (!write_code(code->address, site, sizeof site, user))
        err(EXIT_FAILURE, "cannot write the entry site of %s", code->name);
    return JTS_OK;
}

static sem_t signalled;
static _Atomic bool wanted_on;

static void on_signal(int number)
{
    wanted_on = number == SIGUSR1;
    sem_post(&signalled);
}

static void *switch_sites(void *unused)
{
    (void)unused;
    for (;;)
        if (sem_wait(&signalled) == 0) {
            const bool on = wanted_on;
            check(jts_site_switch_all(runtime, on));
            warnx("entry sites are %s", on ? "on" : "off");
        }
    return NULL;
}

/* SIGUSR1 switches all sites on and SIGUSR2 off while the program runs through them, unless it
 * handles those signals itself. */
static void start_switcher(void)
{
    sigset_t all, before;
    pthread_t switcher;
    sigfillset(&all);
    sem_init(&signalled, 0, 0);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (pthread_create(&switcher, NULL, switch_sites, NULL) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
}

static LLVMOrcObjectLayerRef create_linker(void *user, LLVMOrcExecutionSessionRef session,
                                           const char *triple)
{
    (void)user;
    (void)triple;
    LLVMOrcObjectLayerRef linker =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(linker,
                                                            LLVMCreateGDBRegistrationListener());
    return linker;
}

static void start_jit(void)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeNativeAsmParser();
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_linker, NULL);
    check_llvm(LLVMOrcCreateLLJIT(&jit, builder));
    LLVMOrcDefinitionGeneratorRef libc;
    check_llvm(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&libc, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), libc);
    LLVMOrcObjectTransformLayerSetTransform(LLVMOrcLLJITGetObjTransformLayer(jit), keep_object,
                                            NULL);
}

static void add_attribute(LLVMValueRef function, const char *name, uint64_t value)
{
    LLVMContextRef context = LLVMGetModuleContext(LLVMGetGlobalParent(function));
    const unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(context, kind, value));
}

/* Room for a site at the very start, so with no endbr64 before it, and unwind rules. */
static void prepare_function(LLVMValueRef function)
{
    LLVMAddTargetDependentFunctionAttr(function, "patchable-function-entry", SITE_ROOM);
    add_attribute(function, "nocf_check", 0);
    add_attribute(function, "uwtable", LLVM_VERSION_MAJOR < 15 ? 0 : 2);
}

static void add_module(const char *path)
{
    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMMemoryBufferRef file;
    LLVMModuleRef module;
    char *message;
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &file, &message) ||
        LLVMParseIRInContext(LLVMOrcThreadSafeContextGetContext(context), file, &module, &message))
        errx(EXIT_FAILURE, "%s: %s", path, message);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            prepare_function(function);
    program_prepare(module, runtime);
    check_llvm(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                           LLVMOrcCreateNewThreadSafeModule(module, context)));
    LLVMOrcDisposeThreadSafeContext(context);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: orc-run PROGRAM.bc [ARG...]");
    check(jts_runtime_create(NULL, &runtime));
    check(jts_set_patcher(runtime, &(jts_patcher){.write = write_code}));
    start_jit();
    add_module(argv[1]);
    LLVMOrcExecutorAddress entry;
    check_llvm(LLVMOrcLLJITLookup(jit, &entry, "main"));
    check(jts_elf_added(runtime, LLVMGetBufferStart(object), LLVMGetBufferSize(object),
                        &(jts_elf_options){.find_function = find_function, .prepare = emit_site},
                        NULL));
    LLVMDisposeMemoryBuffer(object);

    start_switcher();
    /* The program's threads and exit handlers may outlive main, so the JIT stays up. */
    return program_run(find_function, argc - 1, argv + 1);
}
