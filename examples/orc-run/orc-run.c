/* orc-run PROGRAM.bc [ARG...]: runs LLVM IR in the ORC JIT, with jitscope told of all its code. */
#include <jitscope/elf.h>
#include <jitscope/jitscope.h>

#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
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

static jts_status emit_site(jts_code *code, void *user)
{
    enum { ROOM = 32, X64_NOP = 0x90 };
    /* Not JTS_SAVE_ARGUMENTS: LLVM gives static functions conventions of its own. */
    static const jts_site_options options = {.patchable = true};
    uint8_t site[ROOM];
    memset(site, X64_NOP, sizeof site);
    code->tier = JTS_TIER_OPTIMIZED;
    check(jts_emit_entry_site(runtime, &options, site, sizeof site, code->address,
                              &code->entry_site));
    if (!write_code(code->address, site, sizeof site, user))
        err(EXIT_FAILURE, "cannot write the entry site of %s", code->name);
    return JTS_OK;
}

/* SIGUSR1 switches all sites on and SIGUSR2 off, while the program runs through them. */
static void *switch_on_signal(void *signals)
{
    int number;
    while (sigwait(signals, &number) == 0) {
        const bool on = number == SIGUSR1;
        check(jts_site_switch_all(runtime, on));
        warnx("entry sites are %s", on ? "on" : "off");
    }
    return NULL;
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
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_linker, NULL);
    check_llvm(LLVMOrcCreateLLJIT(&jit, builder));
    LLVMOrcDefinitionGeneratorRef libc;
    check_llvm(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&libc, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), libc);
    LLVMOrcObjectTransformLayerSetTransform(LLVMOrcLLJITGetObjTransformLayer(jit), keep_object,
                                            NULL);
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
        LLVMAddTargetDependentFunctionAttr(function, "patchable-function-entry", SITE_ROOM);
    check_llvm(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                           LLVMOrcCreateNewThreadSafeModule(module, context)));
    LLVMOrcDisposeThreadSafeContext(context);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: orc-run PROGRAM.bc [ARG...]");
    static sigset_t signals;
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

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

    pthread_t switcher;
    if (pthread_create(&switcher, NULL, switch_on_signal, &signals) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    /* The program's threads and exit handlers may outlive main, so the JIT stays up. */
    return ((int (*)(int, char **))entry)(argc - 1, argv + 1);
}
