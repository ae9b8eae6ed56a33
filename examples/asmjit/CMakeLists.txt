if(JITSCOPE_INTEROP AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    enable_language(CXX)
    find_package(asmjit REQUIRED)
    jts_add_program(asmjit-run SOURCES main.cc function.cc LINK jitscope asmjit::asmjit)

    # For `jitscope check --port`, which supplies the jts_ functions.
    add_library(asmjit-port MODULE port.cc function.cc stderr.cc)
    target_link_options(asmjit-port PRIVATE LINKER:--wrap=stderr,--exclude-libs,ALL)
    target_include_directories(asmjit-port PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(asmjit-port PRIVATE asmjit::asmjit)
    set_target_properties(asmjit-port PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    jts_strict_warnings(asmjit-port)
endif()
