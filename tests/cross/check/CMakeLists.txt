if(NOT TARGET jitscope-check)
    return()
endif()

find_program(LLVM_MC llvm-mc REQUIRED)
find_program(LLVM_OBJCOPY llvm-objcopy REQUIRED)
set(triple_arm armv7a-linux-gnueabihf -mattr=+vfp3)
set(triple_arm64 aarch64-linux-gnu)
set(triple_x86 i686-linux-gnu)
set(triple_x64 x86_64-linux-gnu)
foreach(isa IN LISTS guests)
    add_custom_command(OUTPUT ${isa}.bin DEPENDS ports/${isa}.s ports/slots.s
        COMMAND ${LLVM_MC} -triple ${triple_${isa}} -filetype=obj -o ${isa}.o
            -I ${CMAKE_CURRENT_SOURCE_DIR}/ports ${CMAKE_CURRENT_SOURCE_DIR}/ports/${isa}.s
        COMMAND ${LLVM_OBJCOPY} -O binary -j .text ${isa}.o ${isa}.bin)
    list(APPEND assembled ${isa}.bin)
endforeach()
add_custom_target(test-check-ports DEPENDS ${assembled})

add_library(test-check-support STATIC kit.c written.c)
jts_private_headers(test-check-support)
target_include_directories(test-check-support PUBLIC .)
target_compile_definitions(test-check-support PRIVATE PORTS_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(test-check-support PUBLIC test-support jitscope-check
    $<TARGET_NAME_IF_EXISTS:jitscope-check-sim>)
add_dependencies(test-check-support test-check-ports)

jts_add_cross_test(check-broken SOURCES broken.c LINK test-check-support)
jts_add_cross_test(check-stubs SOURCES stubs.c LINK test-check-support)
target_compile_definitions(test-check-stubs PRIVATE VERDICTS_DIR="${PROJECT_BINARY_DIR}/checks")

# Each guest's stubs, and the wide vectors that only a real x64 CPU and qemu-aarch64 have.
# Sanitizers do not look at generated code.
if(NOT JITSCOPE_SANITIZER AND (TARGET jitscope-check-sim OR CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64))
    jts_add_test(check-removal SOURCES removal.c LINK test-check-support)
    jts_add_sim_test(check-removal)
endif()

# An x64 host runs x86 programs itself, and so reaches the paths for CPU features that qemu lacks.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL i686 AND CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL x86_64 AND
    TARGET jitscope-cli)
    add_test(NAME check-stubs@hardware COMMAND $<TARGET_FILE:jitscope-cli> check)
endif()
