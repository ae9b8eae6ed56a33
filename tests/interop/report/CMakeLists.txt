jts_add_test(report-peers SOURCES peers.c LINK test-report-support NEEDS jitscope-cli)

# The readers are compiled again with coverage and sanitizers; the rest comes from the libraries.
find_program(CLANG clang)
if(NOT CLANG)
    add_test(NAME report-fuzz COMMAND echo "skipped: clang is not installed")
    set_tests_properties(report-fuzz PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
    return()
endif()

set(root ${PROJECT_SOURCE_DIR})
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
file(GLOB readers CONFIGURE_DEPENDS ${root}/lib/report/*.c)
foreach(source IN LISTS readers ITEMS ${root}/lib/profile/code_map.c ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.c)
    cmake_path(GET source STEM name)
    add_custom_command(OUTPUT ${name}.o
        COMMAND ${CLANG} -O1 -gline-tables-only ${sanitize} -D_GNU_SOURCE -I${root}/include
            -I${root}/lib -I${root} -MMD -MF ${name}.d -c ${source} -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.o
        DEPENDS ${source} DEPFILE ${name}.d VERBATIM)
    list(APPEND objects ${name}.o)
endforeach()
add_custom_command(OUTPUT fuzz-report
    COMMAND ${CLANG} ${sanitize} ${objects} $<TARGET_FILE:jitscope-report> $<TARGET_FILE:jitscope>
        -ldw -lelf -ljansson -lz -liberty -o fuzz-report
    DEPENDS ${objects} jitscope-report jitscope VERBATIM)
add_custom_target(report-fuzzer ALL DEPENDS fuzz-report)

# The same inputs on every run: new ones go to a folder that starts empty.
add_test(NAME report-fuzz COMMAND sh -c
    "rm -rf corpus && mkdir corpus && exec ./fuzz-report -seed=1 -runs=1000 -max_len=8192 \
    -rss_limit_mb=1024 -malloc_limit_mb=256 -timeout=30 corpus '${root}/tests/unit/report/seeds'")
