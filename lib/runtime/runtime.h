/* A runtime is a list of modules, each with its own state. */
#ifndef JTS_RUNTIME_RUNTIME_H
#define JTS_RUNTIME_RUNTIME_H

#include "machine/machine.h"

#include <jitscope/runtime.h>

struct jts_runtime {
    jts_machine *machine;
    const jts_arch *arch;
    char *directory;
    unsigned interval_us;
    int signal;

    struct jts_stacks *stacks;
    struct jts_registry *registry;
    struct jts_hooks *hooks;
    struct jts_unwind *unwind;
    struct jts_sinks *sinks;
    struct jts_tracer *tracer;
    struct jts_sampler *sampler;
    struct jts_log *log;
    struct jts_profiler *profiler;

    jts_runtime *next;
};

/* A word of JITSCOPE. `start` succeeds if the feature is on already. */
typedef struct jts_feature {
    const char *word;
    jts_status (*start)(jts_runtime *runtime);
} jts_feature;

/* Any member may be NULL. A module may use those before it in the list below. */
typedef struct jts_module {
    /* In list order. One that fails cleans up after itself. */
    jts_status (*create)(jts_runtime *runtime);
    /* In reverse order: completes the module's files, and returns the first error that they met.
     * Runs before `destroy`, and alone at exit, when other threads may still use the runtime. */
    jts_status (*finish)(jts_runtime *runtime);
    void (*destroy)(jts_runtime *runtime);
    /* Around a fork. `lock` runs in reverse order and `unlock` in list order, in both processes;
     * once all is unlocked the child runs `forked`, in list order. */
    void (*lock)(jts_runtime *runtime);
    void (*unlock)(jts_runtime *runtime, bool in_child);
    void (*forked)(jts_runtime *runtime);
    const jts_feature *features; /* ends with a NULL word */
} jts_module;

extern const jts_module jts_stacks_module, jts_hooks_lock_module, jts_registry_module,
    jts_hooks_module, jts_unwind_module, jts_sinks_module, jts_tracer_module, jts_sampler_module,
    jts_log_module, jts_profiler_module;

/* The name that any runtime on `machine` has for the code at `address`, or else "". */
void jts_runtimes_name_code(const jts_machine *machine, jts_addr address, char *name,
                            size_t capacity);

#endif
