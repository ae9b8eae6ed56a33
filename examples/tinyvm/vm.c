/* The VM's life, its errors, and the two crossings: from C to generated code and back. */
#include "backend.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STACK_BYTES = 6 << 20,
    NATIVE_WORDS = 3,         /* the arguments of a tinyvm_native */
    CALL_FROM_C_BYTES = 16384 /* of stack, for the C frames between two runs of generated code */
};

void *resize(void *memory, size_t size)
{
    if (!(memory = realloc(memory, size)))
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

bool vm_owns(const tinyvm *vm, const jts_stack_frame *frame)
{
    return frame->code.function - (uintptr_t)vm->functions < sizeof vm->functions;
}

/* The line table that the profiler reads also tells a run-time error where it is. */
static uint32_t running_line(const tinyvm *vm)
{
    jts_walker walker;
    jts_stack_frame frame;
    jts_walk_from_exit_frame(&walker, vm->runtime);
    while (jts_walk_next(&walker, &frame))
        if (vm_owns(vm, &frame))
            return frame.code.line;
    return 0;
}

bool vm_fail(tinyvm *vm, uint32_t line, const char *format, ...)
{
    if (!vm->ok)
        return false; /* the first error is the cause */
    vm->ok = false;
    if (line == 0 && vm->calls_from_c > 0)
        line = running_line(vm);
    int used = line ? snprintf(vm->error, MAX_ERROR, "%.4096s:%u: ", vm->file, (unsigned)line) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(vm->error + used, MAX_ERROR - (size_t)used, format, arguments);
    va_end(arguments);
    return false;
}

bool vm_check(tinyvm *vm, jts_status status)
{
    return status == JTS_OK || vm_fail(vm, 0, "%s", jts_error_message());
}

bool vm_check_arity(tinyvm *vm, uint32_t line, const function *callee, size_t count)
{
    return count == callee->arity ||
           vm_fail(vm, line, "'%s' takes %u argument%s, not %zu", callee->name, callee->arity,
                   callee->arity == 1 ? "" : "s", count);
}

const char *tinyvm_error(const tinyvm *vm)
{
    return vm ? vm->error : jts_error_message();
}

static function *find_function(tinyvm *vm, const char *name)
{
    for (unsigned i = 0; i < vm->function_count; i++)
        if (strcmp(vm->functions[i].name, name) == 0)
            return &vm->functions[i];
    return NULL;
}

function *vm_intern(tinyvm *vm, const char *name, uint32_t line)
{
    function *found = find_function(vm, name);
    if (found)
        return found;
    if (vm->function_count == MAX_FUNCTIONS) {
        vm_fail(vm, line, "more than %d functions", MAX_FUNCTIONS);
        return NULL;
    }
    found = &vm->functions[vm->function_count++];
    snprintf(found->name, sizeof found->name, "%s", name);
    found->line = line;
    return found;
}

/* Generated code reaches a native through an exit frame. It lets a walk start from the native, and
 * lets a profile credit the native with the time that is spent below it. */
static bool emit_exit_frame(tinyvm *vm, tinyvm_native native, jts_addr address)
{
    jts_exit_call call = {.stack_words = vm->backend->stack_arguments ? NATIVE_WORDS : 0};
    uint8_t bytes[JTS_EXIT_FRAME_MAX_BYTES];
    size_t size;
    return vm_check(vm, jts_machine_bind(vm->machine, (jts_host_function)native, "i(pii)",
                                         &call.function)) &&
           vm_check(vm,
                    jts_emit_exit_frame(vm->runtime, &call, bytes, sizeof bytes, address, &size)) &&
           vm_check(vm, jts_machine_write_code(vm->machine, address, bytes, size));
}

bool tinyvm_define(tinyvm *vm, const char *name, unsigned arity, tinyvm_native native)
{
    if (arity >= NATIVE_WORDS || find_function(vm, name))
        return vm_fail(vm, 0, "'%s' is already defined, or takes too many arguments", name);
    function *defined = vm_intern(vm, name, 0);
    if (!defined || !allocate_code(vm, defined, JTS_EXIT_FRAME_MAX_BYTES))
        return false;
    defined->native = native;
    defined->arity = arity;
    return emit_exit_frame(vm, native, defined->entry);
}

tinyvm *tinyvm_create(jts_runtime *runtime, jts_tier tier)
{
    static const backend *const backends[] = {[JTS_ISA_ARM] = &backend_arm,
                                              [JTS_ISA_ARM64] = &backend_arm64,
                                              [JTS_ISA_X86] = &backend_x86,
                                              [JTS_ISA_X64] = &backend_x64};
    jts_machine *machine = jts_runtime_machine(runtime);
    jts_thread *thread;
    void *memory;
    if (jts_thread_attach(runtime, &thread) != JTS_OK ||
        jts_machine_alloc_data(machine, sizeof(tinyvm), &memory) != JTS_OK)
        return NULL;
    tinyvm *vm = memory;
    vm->ok = true;
    vm->stack_left = STACK_BYTES;
    vm->runtime = runtime;
    vm->machine = machine;
    vm->thread = thread;
    vm->backend = backends[jts_machine_isa(machine)];
    vm->tier = tier;
    jts_thread_set_state(thread, JTS_STATE_OTHER);
    define_builtins(vm);
    return vm;
}

void tinyvm_destroy(tinyvm *vm)
{
    for (function *each = vm->functions; each < vm->functions + vm->function_count; each++) {
        while (each->code)
            free_code(vm, &each->code);
        free(each->instructions);
    }
    jts_machine_free_data(vm->machine, vm, sizeof *vm);
}

bool tinyvm_load(tinyvm *vm, const char *file, const char *source)
{
    vm->file = file;
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_COMPILER);
    parse_program(vm, source);
    jts_thread_set_state(vm->thread, before);
    for (unsigned i = 0; i < vm->function_count && vm->ok; i++)
        if (!vm->functions[i].native)
            compile_function(vm, &vm->functions[i], vm->tier);
    return vm->ok;
}

static function *find_compiled(tinyvm *vm, const char *name)
{
    function *found = find_function(vm, name);
    if (!found || found->native)
        vm_fail(vm, 0, "%s has no function '%s'", vm->file, name);
    return vm->ok ? found : NULL;
}

bool tinyvm_call(tinyvm *vm, const char *name, const int32_t *args, size_t count, int32_t *result)
{
    const function *callee = find_compiled(vm, name);
    if (!callee || !vm_check_arity(vm, vm->calls_from_c ? 0 : callee->line, callee, count))
        return false;
    jts_addr words[MAX_ARGUMENTS] = {0}, returned = 0;
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)args[i];

    vm->stack_left -= CALL_FROM_C_BYTES;
    vm->calls_from_c++;
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_GENERATED);
    vm_check(vm, jts_machine_call(vm->machine, callee->entry, words, count, &returned));
    jts_thread_set_state(vm->thread, before);
    vm->calls_from_c--;
    vm->stack_left += CALL_FROM_C_BYTES;
    *result = (int32_t)returned;
    return vm->ok;
}

bool tinyvm_compile(tinyvm *vm, const char *name, jts_tier tier)
{
    function *chosen = find_compiled(vm, name);
    return chosen && compile_function(vm, chosen, tier);
}
