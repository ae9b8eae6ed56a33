if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    return()
endif()

find_program(CLANG clang REQUIRED)
execute_process(COMMAND ${CLANG} -print-resource-dir OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
add_custom_target(bench-trace)
add_dependencies(bench-trace jitscope-cli)

# One program for each contender: clang compiles the same work with its flags.
function(add_contender name flags driver)
    add_custom_command(OUTPUT ${name}.o DEPENDS work.c work.h
        COMMAND ${CLANG} -O2 -fPIE ${flags} -c ${CMAKE_CURRENT_SOURCE_DIR}/work.c -o ${name}.o)
    jts_add_program(calls-${name} SOURCES ${driver} ${name}.o LINK bench-support ${ARGN})
    add_dependencies(bench-trace calls-${name})
endfunction()

set(xray ${resources}/lib/linux/libclang_rt.xray)
add_contender(plain "" plain.c)
add_contender(uftrace -pg plain.c)
add_contender(xray "-fxray-instrument;-fxray-instruction-threshold=1" xray.c
    $<LINK_LIBRARY:WHOLE_ARCHIVE,${xray}-x86_64.a,${xray}-fdr-x86_64.a> stdc++)
add_contender(ours -fpatchable-function-entry=24 ours.c)
add_contender(floor -finstrument-functions floor.c)
