/* What a linker and the C start-up code do for a program, and ORC's C API does not. */
#ifndef ORC_RUN_PROGRAM_H
#define ORC_RUN_PROGRAM_H

#include <jitscope/jitscope.h>

#include <llvm-c/Core.h>

/* Before the module is compiled. The threads that the program starts attach to `runtime`. */
void program_prepare(LLVMModuleRef module, jts_runtime *runtime);

/* Runs the constructors and main, and leaves the destructors to exit(). */
int program_run(jts_addr (*find)(const char *name, void *user), int argc, char **argv);

#endif
