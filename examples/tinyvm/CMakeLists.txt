add_library(tinyvm-core STATIC vm.c parser.c compiler.c collector.c builtins.c backend_arm.c
    backend_arm64.c backend_x86.c)
target_include_directories(tinyvm-core PUBLIC .)
target_link_libraries(tinyvm-core PUBLIC jitscope)
jts_strict_warnings(tinyvm-core)

jts_add_program(tinyvm SOURCES main.c LINK tinyvm-core $<TARGET_NAME_IF_EXISTS:jitscope-sim>)
target_compile_definitions(tinyvm PRIVATE TINYVM_HAS_SIM=$<TARGET_EXISTS:jitscope-sim>)
