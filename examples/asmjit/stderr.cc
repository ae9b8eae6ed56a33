// Debian's libasmjit.a is compiled for executables, and takes stderr for a variable of its own
// module. In a shared object the linker gives it this one.
#include <cstdio>

extern "C" {
extern FILE *__real_stderr;
__attribute__((visibility("hidden"))) FILE *__wrap_stderr = __real_stderr;
}
