jts_add_test(stack-tools SOURCES tools.c LINK test-stack-support NEEDS test-stack-exceptions)
target_compile_definitions(test-stack-tools PRIVATE
    EXCEPTIONS_TEST="$<TARGET_FILE:test-stack-exceptions>")
