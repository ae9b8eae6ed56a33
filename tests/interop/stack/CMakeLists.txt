add_library(test-stack-embedder MODULE embedder.c)
target_link_libraries(test-stack-embedder PRIVATE jitscope)
target_link_options(test-stack-embedder PRIVATE LINKER:--exclude-libs,ALL,-z,now,-z,relro)

jts_add_test(stack-tools SOURCES tools.c LINK test-stack-support
    NEEDS test-stack-exceptions test-stack-embedder)
target_compile_definitions(test-stack-tools PRIVATE
    EMBEDDER="$<TARGET_FILE:test-stack-embedder>"
    EXCEPTIONS_TEST="$<TARGET_FILE:test-stack-exceptions>")

# A program with an unwinder of its own, which is told of each function.
jts_add_test(stack-static-libgcc LINK test-stack-throws)
target_link_options(test-stack-static-libgcc PRIVATE -static-libgcc -static-libstdc++)
