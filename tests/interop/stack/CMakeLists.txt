jts_add_test(stack-tools SOURCES tools.c LINK test-stack-support NEEDS test-stack-exceptions)
target_compile_definitions(test-stack-tools PRIVATE
    EXCEPTIONS_TEST="$<TARGET_FILE:test-stack-exceptions>")

# A program with an unwinder of its own, which is told of each function.
jts_add_test(stack-static-libgcc LINK test-stack-throws)
target_link_options(test-stack-static-libgcc PRIVATE -static-libgcc -static-libstdc++)
