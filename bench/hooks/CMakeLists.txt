# The hand-written stubs are for x64.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    return()
endif()

find_program(CLANG clang REQUIRED)
execute_process(COMMAND ${CLANG} -print-file-name=libclang_rt.xray-x86_64.a
    OUTPUT_VARIABLE xray OUTPUT_STRIP_TRAILING_WHITESPACE)
add_custom_command(OUTPUT workloads.o DEPENDS workloads.c workloads.h
    COMMAND ${CLANG} -O2 -fPIE -fxray-instrument -c ${CMAKE_CURRENT_SOURCE_DIR}/workloads.c)
jts_add_program(bench-hooks SOURCES hooks.c by_hand.S workloads.o
    LINK bench-support $<LINK_LIBRARY:WHOLE_ARCHIVE,${xray}> stdc++)
