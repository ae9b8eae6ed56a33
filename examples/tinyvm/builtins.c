/* The C functions that every program can call. */
#include "vm.h"

#include <stdio.h>

/* The function that a program passed as a value, or NULL. */
static function *program_function(tinyvm *vm, int32_t value)
{
    if ((uint32_t)value < vm->function_count && !vm->functions[value].native)
        return &vm->functions[value];
    vm_fail(vm, 0, "the argument is not a function of this program");
    return NULL;
}

static int32_t builtin_optimize(tinyvm *vm, int32_t value, int32_t unused)
{
    (void)unused;
    function *chosen = program_function(vm, value);
    if (chosen)
        compile_function(vm, chosen, JTS_TIER_OPTIMIZED);
    return 0;
}

/* In 64 bits, so that the one quotient that overflows wraps like any other result. */
static int32_t builtin_divide(tinyvm *vm, int32_t dividend, int32_t divisor)
{
    return divisor ? (int32_t)((int64_t)dividend / divisor) : vm_fail(vm, 0, "division by zero");
}

static int32_t builtin_remainder(tinyvm *vm, int32_t dividend, int32_t divisor)
{
    return divisor ? (int32_t)((int64_t)dividend % divisor) : vm_fail(vm, 0, "division by zero");
}

static int32_t builtin_overflow(tinyvm *vm, int32_t value, int32_t unused)
{
    (void)unused;
    return vm_fail(vm, 0, "stack overflow in '%s'", vm->functions[value].name);
}

static int32_t builtin_print(tinyvm *vm, int32_t value, int32_t unused)
{
    (void)unused;
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_EXTERNAL);
    printf("%d\n", (int)value);
    jts_thread_set_state(vm->thread, before);
    return value;
}

static int32_t builtin_collect(tinyvm *vm, int32_t unused, int32_t also_unused)
{
    (void)unused, (void)also_unused;
    tinyvm_collect(vm);
    return 0;
}

static int32_t builtin_apply(tinyvm *vm, int32_t value, int32_t argument)
{
    int32_t result = 0;
    const function *callee = program_function(vm, value);
    if (callee)
        tinyvm_call(vm, callee->name, &argument, 1, &result);
    return result;
}

/* burn() spends its time two calls below the function that generated code called. Each caller uses
 * its callee's result, so that neither call becomes a jump. */
__attribute__((noinline)) static uint32_t burn_round(uint32_t state)
{
    for (int i = 0; i < 1000; i++)
        state = (state ^ state >> 15) * 2654435761u;
    return state;
}

__attribute__((noinline)) static uint32_t burn_rounds(int32_t count)
{
    uint32_t state = 1;
    for (int32_t i = 0; i < count; i++)
        state = burn_round(state) + 1;
    return state;
}

static int32_t builtin_burn(tinyvm *vm, int32_t rounds, int32_t unused)
{
    (void)vm, (void)unused;
    return (int32_t)(burn_rounds(rounds) >> 16);
}

/* The first two are in the order of the BUILTIN_ constants. */
void define_builtins(tinyvm *vm)
{
    tinyvm_define(vm, "optimize", 1, builtin_optimize);
    tinyvm_define(vm, "(overflow)", 1, builtin_overflow);
    tinyvm_define(vm, "/", 2, builtin_divide);
    tinyvm_define(vm, "%", 2, builtin_remainder);
    tinyvm_define(vm, "print", 1, builtin_print);
    tinyvm_define(vm, "collect", 0, builtin_collect);
    tinyvm_define(vm, "apply", 2, builtin_apply);
    tinyvm_define(vm, "burn", 1, builtin_burn);
}
