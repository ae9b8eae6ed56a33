find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
enable_language(CXX ASM)

set(JITSCOPE_OLD_CPU "" CACHE STRING "A qemu CPU model on which the cross tests run a second time")
set(guests arm arm64 x86 x64)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)

add_library(test-support STATIC support/support.c)
jts_private_headers(test-support)
target_include_directories(test-support PUBLIC support)
target_compile_definitions(test-support PUBLIC
    TEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TEST_BIN_DIR="${PROJECT_BINARY_DIR}/bin"
    TEST_EMULATOR="${emulator}" TEST_HAS_SIM=$<TARGET_EXISTS:jitscope-sim>)
target_link_libraries(test-support PUBLIC jitscope PkgConfig::cmocka m $<TARGET_NAME_IF_EXISTS:jitscope-sim>)

function(jts_add_test_program name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;NEEDS")
    add_executable(test-${name} ${arg_SOURCES})
    target_link_libraries(test-${name} PRIVATE ${arg_LINK} test-support)
    target_compile_options(test-${name} PRIVATE -Wall)
    jts_private_headers(test-${name})
    if(arg_NEEDS)
        add_dependencies(test-${name} ${arg_NEEDS})
    endif()
endfunction()

function(jts_run_test name program label)
    add_test(NAME ${name} COMMAND test-${program})
    set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${ARGN}" TIMEOUT 300
        SKIP_RETURN_CODE 77)
endfunction()

# A cmocka program that runs once: jts_add_test(NAME SOURCES … [LINK …] [NEEDS programs…]).
function(jts_add_test name)
    jts_add_test_program(${ARGV})
    jts_run_test(${name} ${name} host)
endfunction()

# One that runs on each simulated guest, which test_machine() gives it.
function(jts_add_sim_test name)
    if(TARGET jitscope-sim)
        if(NOT TARGET test-${name})
            jts_add_test_program(${ARGV})
        endif()
        foreach(guest IN LISTS guests)
            jts_run_test(${name}@${guest} ${name} sim TEST_GUEST=${guest})
        endforeach()
    endif()
endfunction()

# One that runs on the preset's own CPU, on an older one under qemu, and on each simulated guest.
function(jts_add_cross_test name)
    jts_add_test(${ARGV})
    if(JITSCOPE_OLD_CPU)
        jts_run_test(${name}@${JITSCOPE_OLD_CPU} ${name} host QEMU_CPU=${JITSCOPE_OLD_CPU})
    endif()
    jts_add_sim_test(${name})
endfunction()

jts_add_folders(unit/*)
jts_add_folders(cross/*)
if(JITSCOPE_INTEROP)
    jts_add_folders(interop/*)
endif()
