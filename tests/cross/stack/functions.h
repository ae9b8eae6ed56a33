/* Small generated functions for any ISA, and walks of them. */
#ifndef TEST_STACK_FUNCTIONS_H
#define TEST_STACK_FUNCTIONS_H

#include "support.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct test_function {
    jts_frame frame; /* a ready-made prologue, which the code follows */
    uint32_t returns[2];
    uint8_t bytes[320];
    jts_code code;
    jts_addr entry;       /* with its Thumb bit */
    jts_addr return_site; /* just after its call */
} test_function;

/* Builds, but neither loads nor registers, a function that overwrites the registers it saves and
 * returns callee(argument). With `two_returns` it jumps over a first epilogue to make that call.
 * Its frame is adjusted as the ISA needs for a call. */
void test_function_build(test_function *function, jts_isa isa, jts_frame frame, bool two_returns,
                         jts_addr callee);

/* Copies it to a new place on test_machine(). */
void test_function_load(test_function *function);

/* Builds, loads and registers one. */
void test_function_add(test_function *function, jts_runtime *runtime, jts_frame frame,
                       jts_addr callee);

/* The same, behind a patchable entry site. */
void test_function_add_with_site(test_function *function, jts_runtime *runtime, jts_frame frame,
                                 jts_addr callee);

/* Any ready-made prologue of the ISA, with any registers and size. */
jts_frame test_random_frame(jts_isa isa, uint64_t *seed);

/* The address at which generated code calls `uintptr_t function(uintptr_t)`. */
jts_addr test_bind(uintptr_t (*function)(uintptr_t));
jts_addr test_add_exit_frame(jts_runtime *runtime, jts_addr function, unsigned stack_words);
/* Code that jumps to an exit frame with `function` in the register that it takes one in. */
jts_addr test_load_exit_veneer(jts_addr exit_frame, jts_addr function);
jts_addr test_call(jts_addr function, jts_addr argument);

typedef struct test_walk {
    jts_stack_frame frames[96];
    jts_addr return_words[96]; /* what each return_addr_location held */
    size_t count;
    jts_walk_stop stop;
} test_walk;

/* Signal-safe. */
void test_walk_finish(test_walk *walk, jts_walker *walker);

/* How a walk of a whole test ends: on ARM, cmocka and the start of a thread have no unwind data. */
jts_walk_stop test_last_stop(void);

/* A letter for each frame but plain native ones: G generated, E entry, X exit. */
const char *test_walk_kinds(const test_walk *walk);

/* The generated frame of that number, counting from the innermost. */
const jts_stack_frame *test_generated_frame(const test_walk *walk, size_t number);

#ifdef __cplusplus
}
#endif

#endif
