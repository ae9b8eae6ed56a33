/* What the tinyvm tests share. */
#ifndef TEST_TINYVM_FIXTURE_H
#define TEST_TINYVM_FIXTURE_H

#include "support.h"
#include "tinyvm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define assert_vm(vm, call) ((call) ? (void)0 : fail_with("%s: %s", #call, tinyvm_error(vm)))

static const jts_tier both_tiers[] = {JTS_TIER_BASELINE, JTS_TIER_OPTIMIZED};

/* `probe`, unless it is NULL, becomes the native probe(x). */
static inline tinyvm *load_program(jts_runtime *runtime, jts_tier tier, tinyvm_native probe,
                                   const char *source)
{
    tinyvm *vm = tinyvm_create(runtime, tier);
    assert_vm(vm, vm);
    assert_vm(vm, !probe || tinyvm_define(vm, "probe", 1, probe));
    assert_vm(vm, tinyvm_load(vm, "test.tiny", source));
    return vm;
}

static inline int32_t run_function(tinyvm *vm, const char *name)
{
    int32_t result;
    assert_vm(vm, tinyvm_call(vm, name, NULL, 0, &result));
    return result;
}

static inline void finish(tinyvm *vm, jts_runtime *runtime)
{
    tinyvm_destroy(vm);
    assert_ok(jts_runtime_destroy(runtime));
}

static inline const jts_isa_info *tested_isa(void)
{
    return jts_isa_describe(jts_machine_isa(test_machine()));
}

static inline jts_addr read_word(uintptr_t location)
{
    jts_addr word = 0;
    memcpy(&word, (const void *)location, tested_isa()->word_bytes);
    return word;
}

typedef enum hook_mode { HOOKS_OFF, HOOKS_ENTRY, HOOKS_ENTRY_AND_EXIT, HOOK_MODES } hook_mode;

typedef struct hook_counts {
    unsigned entries, returns, unwinds;
} hook_counts;

static inline void count_entry(uintptr_t function, uintptr_t return_addr_location, void *user)
{
    ((hook_counts *)user)->entries++;
}

static inline void count_exit(uintptr_t function, jts_exit_kind kind, void *user)
{
    hook_counts *counts = user;
    ++*(kind == JTS_EXIT_RETURNED ? &counts->returns : &counts->unwinds);
}

static inline jts_runtime *counting_runtime(hook_mode mode, hook_counts *counts)
{
    jts_runtime *runtime = test_runtime(NULL);
    *counts = (hook_counts){0};
    if (mode >= HOOKS_ENTRY)
        assert_ok(jts_set_entry_hook(runtime, count_entry, counts));
    if (mode == HOOKS_ENTRY_AND_EXIT)
        assert_ok(jts_set_exit_hook(runtime, count_exit, counts));
    return runtime;
}

static inline void assert_hooked_calls(hook_mode mode, const hook_counts *counts, unsigned calls)
{
    assert_int_equal(counts->entries, mode >= HOOKS_ENTRY ? calls : 0);
    assert_int_equal(counts->returns, mode == HOOKS_ENTRY_AND_EXIT ? calls : 0);
    assert_int_equal(counts->unwinds, 0);
}

#endif
