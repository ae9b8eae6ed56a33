if(TARGET jitscope-elf)
    set(program ${PROJECT_SOURCE_DIR}/tests/interop/orc/program.c)
    add_custom_command(OUTPUT program.o DEPENDS ${program}
        COMMAND ${CMAKE_C_COMPILER} -O1 -g -c ${program})
    jts_add_test(elf-damaged SOURCES damaged.c LINK jitscope-elf)
    add_custom_target(test-elf-object DEPENDS program.o)
    add_dependencies(test-elf-damaged test-elf-object)
    target_compile_definitions(test-elf-damaged PRIVATE
        OBJECT="${CMAKE_CURRENT_BINARY_DIR}/program.o")
endif()
