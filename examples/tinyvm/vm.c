/* The VM's life, its errors, and the two crossings: from C to generated code and back. */
#include "backend.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    NATIVE_WORDS = 3,         /* the arguments of a tinyvm_native */
    CALL_FROM_C_BYTES = 16384 /* of stack, for the C frames between two runs of generated code */
};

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
    char cause[MAX_CAUSE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (line)
        snprintf(vm->error, sizeof vm->error, "%s:%u: %s", vm->file, (unsigned)line, cause);
    else
        snprintf(vm->error, sizeof vm->error, "%s", cause);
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

void vm_begin(tinyvm *vm)
{
    if (vm->calls_from_c == 0)
        vm->ok = true;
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
    vm_begin(vm);
    if (arity >= NATIVE_WORDS || find_function(vm, name))
        return vm_fail(vm, 0, "'%s' is already defined, or takes too many arguments", name);
    function *defined = vm_intern(vm, name, 0);
    if (!defined || !(defined->code = allocate_code(vm, JTS_EXIT_FRAME_MAX_BYTES)))
        return false;
    defined->native = native;
    defined->arity = arity;
    defined->entry = defined->code->address;
    return emit_exit_frame(vm, native, defined->entry);
}

bool tinyvm_create(jts_runtime *runtime, const tinyvm_options *options, tinyvm **created)
{
    static const backend *const backends[] = {
        [JTS_ISA_ARM] = &backend_arm,
        [JTS_ISA_ARM64] = &backend_arm64,
        [JTS_ISA_X86] = &backend_x86,
        [JTS_ISA_X64] = &backend_x64,
    };
    jts_machine *machine = jts_runtime_machine(runtime);
    jts_thread *thread;
    void *memory;
    *created = NULL;
    if (jts_thread_attach(runtime, &thread) != JTS_OK ||
        jts_machine_alloc_data(machine, sizeof(tinyvm), &memory) != JTS_OK)
        return false;
    tinyvm *vm = *created = memory;
    vm->stack_left = STACK_BYTES;
    vm->runtime = runtime;
    vm->machine = machine;
    vm->thread = thread;
    vm->backend = backends[jts_machine_isa(machine)];
    if (options)
        vm->options = *options;
    jts_thread_set_state(thread, JTS_STATE_OTHER);
    return define_builtins(vm);
}

void tinyvm_destroy(tinyvm *vm)
{
    if (!vm)
        return;
    for (function *each = vm->functions; each < vm->functions + vm->function_count; each++) {
        while (each->code)
            free_code(vm, &each->code);
        free(each->instructions);
    }
    jts_machine_free_data(vm->machine, vm, sizeof *vm);
}

bool tinyvm_load(tinyvm *vm, const char *file, const char *source)
{
    vm_begin(vm);
    if (*vm->file)
        return vm_fail(vm, 0, "a VM loads one program");
    snprintf(vm->file, sizeof vm->file, "%s", file);
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_COMPILER);
    parse_program(vm, source);
    jts_thread_set_state(vm->thread, before);
    for (unsigned i = 0; i < vm->function_count && vm->ok; i++)
        if (!vm->functions[i].native)
            compile_function(vm, &vm->functions[i], vm->options.tier);
    return vm->loaded = vm->ok;
}

bool vm_call(tinyvm *vm, const function *callee, const int32_t *args, size_t count, int32_t *result)
{
    if (!vm_check_arity(vm, vm->calls_from_c ? 0 : callee->line, callee, count))
        return false;
    jts_addr words[MAX_ARGUMENTS] = {0}, returned = 0;
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)args[i];

    cell stack_left = vm->stack_left;
    vm->stack_left -= CALL_FROM_C_BYTES;
    vm->calls_from_c++;
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_GENERATED);
    jts_status status = jts_machine_call(vm->machine, callee->entry, words, count, &returned);
    jts_thread_set_state(vm->thread, before);
    vm->calls_from_c--;
    vm->stack_left = stack_left;

    if (result)
        *result = (int32_t)returned;
    return vm_check(vm, status) && vm->ok;
}

static function *find_compiled(tinyvm *vm, const char *name)
{
    function *found = find_function(vm, name);
    if (vm->loaded && found && !found->native)
        return found;
    vm_fail(vm, 0, "%s has no function '%s'", vm->file, name);
    return NULL;
}

bool tinyvm_call(tinyvm *vm, const char *name, const int32_t *args, size_t count, int32_t *result)
{
    vm_begin(vm);
    const function *callee = find_compiled(vm, name);
    return callee && vm_call(vm, callee, args, count, result);
}

bool tinyvm_compile(tinyvm *vm, const char *name, jts_tier tier)
{
    vm_begin(vm);
    function *chosen = find_compiled(vm, name);
    return chosen && compile_function(vm, chosen, tier);
}
