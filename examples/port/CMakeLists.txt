if(NOT TARGET jitscope-check)
    return()
endif()

# For `jitscope check --port`. It links nothing: the command supplies the jts_ functions.
add_library(example-port MODULE port.c)
target_include_directories(example-port PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(example-port PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
jts_strict_warnings(example-port)

jts_add_program(example-port-check SOURCES main.c port.c LINK jitscope-check)
