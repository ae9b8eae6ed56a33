/* Registers the functions of a relocatable ELF object that a compiler such as LLVM has emitted and
 * the JIT has loaded: their names, lines, inlined calls and frames. These calls are in the
 * jitscope-elf library. */
#ifndef JITSCOPE_ELF_H
#define JITSCOPE_ELF_H

#include <jitscope/code.h>

typedef struct jts_elf jts_elf;

typedef struct jts_elf_options {
    /* Where the JIT has loaded a global function, or 0. One such function places its whole section.
     * A section of static functions is placed by its unwind data, if the JIT has registered that.
     * With NULL, the object's section headers hold the load addresses, as those made for GDB do. */
    jts_addr (*find_function)(const char *name, void *user);
    /* Sees each function before it is added. It may set the tier, token and identity, and emit an
     * entry site into the room that -fpatchable-function-entry leaves. May be NULL. */
    jts_status (*prepare)(jts_code *code, void *user);
    void *user;
} jts_elf_options;

/* Adds all of the functions or none. The JIT's own loader is left to register their unwind data.
 * `object` may be NULL if they are never removed. */
JTS_API jts_status jts_elf_added(jts_runtime *runtime, const void *image, size_t size,
                                 const jts_elf_options *options, jts_elf **object);

/* Removes those of the object's functions that are still registered, and frees it. Call it before
 * the runtime is destroyed. NULL is allowed. */
JTS_API void jts_elf_removed(jts_elf *object);

#endif
