/* tinyvm: a small JIT that shows every part of jitscope in use. README.md has the language.
 * A call that fails returns false, as do all later ones. Running out of heap ends the process. */
#ifndef TINYVM_H
#define TINYVM_H

#include <jitscope/jitscope.h>

typedef struct tinyvm tinyvm;

/* A C function that programs can call. Arguments that it was not defined to take are garbage. */
typedef int32_t (*tinyvm_native)(tinyvm *vm, int32_t first, int32_t second);

/* The VM generates code for the runtime's machine, and belongs to the calling thread. Functions
 * stay in `tier` until optimize() names them; with JTS_TIER_NONE, until they get hot. NULL on
 * failure. */
tinyvm *tinyvm_create(jts_runtime *runtime, jts_tier tier);
void tinyvm_destroy(tinyvm *vm);

/* Before tinyvm_load. `arity` is at most 2. */
bool tinyvm_define(tinyvm *vm, const char *name, unsigned arity, tinyvm_native native);

/* Parses and compiles the VM's one program. `file` must outlive the VM. */
bool tinyvm_load(tinyvm *vm, const char *file, const char *source);

/* A native may make these three calls too. If one fails there, the whole program stops. */
bool tinyvm_call(tinyvm *vm, const char *name, const int32_t *args, size_t count, int32_t *result);

/* Later calls run the new code. It has an entry site only if a hook is set now. */
bool tinyvm_compile(tinyvm *vm, const char *name, jts_tier tier);

/* Moves all code that can still run, and frees the rest. */
bool tinyvm_collect(tinyvm *vm);

/* As "FILE:LINE: cause" where a line is to blame. `vm` may be NULL after tinyvm_create failed. */
const char *tinyvm_error(const tinyvm *vm);

#endif
