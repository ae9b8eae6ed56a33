add_library(test-stack-support STATIC functions.c)
jts_private_headers(test-stack-support)
target_include_directories(test-stack-support PUBLIC .)
target_link_libraries(test-stack-support PUBLIC test-support)

jts_add_cross_test(stack-walks SOURCES walks.c LINK test-stack-support)
jts_add_sim_test(stack-steps SOURCES steps.c LINK test-stack-support)

add_library(test-stack-plugin MODULE plugin.c)
target_compile_options(test-stack-plugin PRIVATE -funwind-tables -fomit-frame-pointer)
add_library(test-stack-bare OBJECT plugin.c)
target_compile_options(test-stack-bare PRIVATE -fomit-frame-pointer -fno-sanitize=all
    -fno-asynchronous-unwind-tables -fno-unwind-tables)
jts_add_test(stack-native SOURCES native.c LINK test-stack-support test-stack-bare
    NEEDS test-stack-plugin)
target_compile_definitions(test-stack-native PRIVATE PLUGIN="$<TARGET_FILE:test-stack-plugin>")

add_library(test-stack-throws OBJECT exceptions.cpp)
jts_private_headers(test-stack-throws)
target_link_libraries(test-stack-throws PUBLIC test-stack-support)
jts_add_test(stack-exceptions LINK test-stack-throws)
jts_add_test(stack-host SOURCES host.cpp LINK test-stack-support)
