if(NOT TARGET jitscope-check)
    return()
endif()

jts_add_test(check-adapter SOURCES adapter.c LINK jitscope-check)

# Starting qemu is slow, so of the cross builds only the example's own ISA runs the command.
if(TARGET jitscope-cli AND TARGET example-port AND
    (NOT CMAKE_CROSSCOMPILING_EMULATOR OR CMAKE_SYSTEM_PROCESSOR STREQUAL arm))
    foreach(flaw IN ITEMS old_version no_symbol no_site)
        add_library(test-port-${flaw} MODULE flawed.c)
        target_include_directories(test-port-${flaw} PRIVATE ${PROJECT_SOURCE_DIR}/include)
        target_compile_definitions(test-port-${flaw} PRIVATE FLAW_${flaw})
        set_target_properties(test-port-${flaw} PROPERTIES PREFIX "" OUTPUT_NAME ${flaw})
        list(APPEND flawed test-port-${flaw})
    endforeach()
    jts_add_test(check-command SOURCES command.c
        NEEDS jitscope-cli example-port example-port-check ${flawed})
    target_compile_definitions(test-check-command PRIVATE FLAWED_DIR="${CMAKE_CURRENT_BINARY_DIR}")
endif()
