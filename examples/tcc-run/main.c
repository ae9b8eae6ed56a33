/* tcc-run PROGRAM.c [ARG...]: libtcc compiles the program into memory, jitscope is told of each
 * function, and the program runs. JITSCOPE=prof profiles it. */
#include "process.h"
#include "tcc-run.h"

#include <errno.h>
#include <libtcc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int (*program_main)(int argc, char **argv, char **environment);

/* These live until the process ends, since the program's threads and exit handlers may. */
static jts_runtime *runtime;
static TCCState *linker;

static void check(jts_status status)
{
    if (status != JTS_OK) {
        fprintf(stderr, "tcc-run: %s\n", jts_error_message());
        exit(EXIT_FAILURE);
    }
}

static void check_system(bool succeeded, const char *call)
{
    if (!succeeded) {
        perror(call);
        exit(EXIT_FAILURE);
    }
}

/* libtcc has printed its own message. */
static void check_tcc(int result)
{
    if (result < 0)
        exit(EXIT_FAILURE);
}

/* A name, an address and a size give a profile. The frame makes its callers exact. */
static void add_function(jts_code *code)
{
    frame_room room;
    code->frame = frame_describe(code, &room);
    check(jts_code_added(runtime, code));
}

static TCCState *new_tcc(const char *options, int output_type)
{
    TCCState *tcc = tcc_new();
    check_system(tcc, "tcc_new");
    if (*TCC_FOLDER)
        tcc_set_lib_path(tcc, TCC_FOLDER);
    tcc_set_options(tcc, options);
    check_tcc(tcc_set_output_type(tcc, output_type));
    return tcc;
}

/* libtcc tells of static functions, sizes and lines only in an object file, so the program passes
 * through one on its way into memory. */
static void compile(const char *source, const char *object_path)
{
    TCCState *compiler = new_tcc("-g -x c", TCC_OUTPUT_OBJ);
    const bool compiled =
        tcc_add_file(compiler, source) >= 0 && tcc_output_file(compiler, object_path) >= 0;
    tcc_delete(compiler);
    check_tcc(compiled ? 0 : -1);
}

static void add_symbol(void *tcc, const char *name, const void *address)
{
    tcc_add_symbol(tcc, name, address);
}

/* Returns where the memory that holds the program ends. */
static jts_addr load(const char *object_path)
{
    linker = new_tcc("-x binary", TCC_OUTPUT_MEMORY);
    process_watch(runtime, add_symbol, linker);
    /* The shared libc lacks these. */
    tcc_add_symbol(linker, "atexit", atexit);
    tcc_add_symbol(linker, "at_quick_exit", at_quick_exit);
    tcc_add_symbol(linker, "pthread_atfork", pthread_atfork);
    check_tcc(tcc_add_file(linker, object_path));
    const int size = tcc_relocate(linker, NULL);
    check_tcc(size);
    char *memory =
        mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check_system(memory != MAP_FAILED, "mmap");
    check_tcc(tcc_relocate(linker, memory));
    return (uintptr_t)(memory + size);
}

static program_main build(const char *source)
{
    const int file = memfd_create("object", MFD_CLOEXEC);
    check_system(file >= 0, "memfd_create");
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    compile(source, path);
    const size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *object = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    check_system(object != MAP_FAILED, "mmap");
    if (jts_machine_isa(jts_machine_native()) == JTS_ISA_ARM)
        object_mend_arm_compares(object);
    const jts_addr end = load(path);
    const program_main entry = tcc_get_symbol(linker, "main");
    if (!entry) {
        fprintf(stderr, "tcc-run: %s has no main function\n", source);
        exit(EXIT_FAILURE);
    }

    const jts_addr rest = object_each_function(object, (uintptr_t)entry, add_function);
    check(jts_code_added(runtime, &(jts_code){.name = "libtcc's helpers and call stubs",
                                              .address = rest,
                                              .size = (size_t)(end - rest),
                                              .kind = JTS_CODE_STUB}));
    munmap(object, size);
    close(file);
    return entry;
}

/* The program's constructors and destructors are each a list of functions between two symbols. */
typedef void (*listed_function)(void);

static void run_constructors(void)
{
    const listed_function *end = tcc_get_symbol(linker, "__init_array_end");
    for (const listed_function *next = tcc_get_symbol(linker, "__init_array_start"); next != end;)
        (*next++)();
}

static void run_destructors(void)
{
    const listed_function *start = tcc_get_symbol(linker, "__fini_array_start");
    for (const listed_function *next = tcc_get_symbol(linker, "__fini_array_end"); next != start;)
        (*--next)();
}

int main(int argc, char **argv, char **environment)
{
    if (argc < 2) {
        fputs("usage: tcc-run PROGRAM.c [ARG...]\n", stderr);
        return 2;
    }
    /* This reads JITSCOPE. The runtime finishes its files when the process exits. */
    check(jts_runtime_create(NULL, &runtime));
    jts_thread *thread;
    check(jts_thread_attach(runtime, &thread));

    const jts_vm_state before = jts_thread_set_state(thread, JTS_STATE_COMPILER);
    const program_main entry = build(argv[1]);
    jts_thread_set_state(thread, before);
    atexit(run_destructors);
    errno = 0;
    run_constructors();
    exit(entry(argc - 1, argv + 1, environment));
}
