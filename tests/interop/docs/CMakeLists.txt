jts_add_test(docs SOURCES docs.c)
target_compile_definitions(test-docs PRIVATE COMPILER="${CMAKE_C_COMPILER}")
