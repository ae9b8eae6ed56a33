if(JITSCOPE_INTEROP AND TARGET jitscope-elf)
    find_program(LLVM_CONFIG llvm-config REQUIRED)
    execute_process(COMMAND ${LLVM_CONFIG} --includedir --libfiles OUTPUT_VARIABLE llvm COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(llvm UNIX_COMMAND ${llvm})
    list(POP_FRONT llvm llvm_headers)

    # Programs that it runs may call libm.
    jts_add_program(orc-run SOURCES orc-run.c program.c ../tcc-run/process.c
        LINK jitscope-elf ${llvm} -Wl,--no-as-needed m)
    target_include_directories(orc-run PRIVATE ../tcc-run)
    target_include_directories(orc-run SYSTEM PRIVATE ${llvm_headers})
    target_compile_definitions(orc-run PRIVATE _GNU_SOURCE)
endif()
