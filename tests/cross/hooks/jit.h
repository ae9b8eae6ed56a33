/* A JIT of one function, for test_machine(), and hooks that keep a log. */
#ifndef TEST_HOOKS_JIT_H
#define TEST_HOOKS_JIT_H

#include "support.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { JIT_BYTES = 256 };

/* f(n) is f(n - 1) + 1, and f(0) is callee(0) + 1, or 1 with no callee. With `tail` both calls are
 * jumps through a scratch register, and add nothing. */
typedef struct jit_function {
    jts_site_options options;
    jts_addr callee;
    bool tail;
    bool signs;       /* AArch64: signs its return address */
    jts_addr address; /* allocated if 0 */
    /* Results. */
    jts_addr entry; /* with the Thumb bit */
    jts_addr after_call;
    jts_site site;
    size_t size;
    uint8_t bytes[JIT_BYTES];
    jts_frame_step steps[32];
    size_t step_count;
} jit_function;

/* jit_assemble fills in the results; jit_compile also loads and registers the code. */
void jit_assemble(jts_runtime *runtime, jit_function *function);
void jit_register(jts_runtime *runtime, const jit_function *function);
void jit_compile(jts_runtime *runtime, jit_function *function);
jts_addr jit_call(const jit_function *function, jts_addr n);

/* An address at which the machine calls a host function of one word. */
jts_addr jit_bind(uintptr_t (*function)(uintptr_t));

/* Each kind of site that takes the platform's arguments, by index. False past the last. */
bool jit_variant(size_t index, jts_site_options *options);

unsigned jit_word_bytes(void);

typedef struct hook_log {
    size_t entries, returns, unwinds;
    uintptr_t function; /* of the latest event */
    jts_addr caller;    /* of the latest entry */
    char events[64];    /* the first of them: ( for an entry, ) for a return, ! for an unwind */
} hook_log;

/* `user` is a hook_log. */
void log_entry(uintptr_t function, uintptr_t location, void *user);
void log_exit(uintptr_t function, jts_exit_kind kind, void *user);

/* A runtime with both hooks writing to `log`. */
jts_runtime *logging_runtime(hook_log *log);

#ifdef __cplusplus
}
#endif

#endif
