jts_add_test_program(neighbours SOURCES neighbours.c LINK test-stack-support)
jts_add_test(sink-perf SOURCES perf.c recipes.c LINK test-sinks-support
    NEEDS tinyvm tcc-run test-debuggee test-neighbours)
target_compile_definitions(test-sink-perf PRIVATE TEST_NEIGHBOURS="$<TARGET_FILE:test-neighbours>")

# LLVM's JIT in a library, which one program links and another opens.
find_library(LLVM_14_LIBRARY LLVM-14 REQUIRED)
find_path(LLVM_14_HEADERS llvm-c/Core.h PATHS /usr/lib/llvm-14/include REQUIRED)
add_library(test-llvm-jit SHARED llvm_jit.c)
target_include_directories(test-llvm-jit SYSTEM PRIVATE ${LLVM_14_HEADERS})
target_link_libraries(test-llvm-jit PRIVATE ${LLVM_14_LIBRARY})
jts_add_test_program(llvm-opened SOURCES beside_llvm.c LINK test-stack-support NEEDS test-llvm-jit)
jts_add_test_program(llvm-linked SOURCES beside_llvm.c LINK test-stack-support ${LLVM_14_LIBRARY})
target_link_options(test-llvm-linked PRIVATE LINKER:--no-as-needed)

jts_add_test(sink-gdb SOURCES gdb.c recipes.c LINK test-sinks-support
    NEEDS tinyvm test-debuggee test-llvm-opened test-llvm-linked)
target_compile_definitions(test-sink-gdb PRIVATE TEST_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

jts_add_test(sink-intel SOURCES intel.c recipes.c LINK test-sinks-support NEEDS tinyvm)
target_compile_definitions(test-sink-intel PRIVATE TEST_COMPILER="${CMAKE_C_COMPILER}")
