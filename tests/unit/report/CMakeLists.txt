add_library(test-report-support STATIC reading.c)
target_link_libraries(test-report-support PUBLIC jitscope-report test-support)
target_include_directories(test-report-support PUBLIC .)
jts_private_headers(test-report-support)

jts_add_test(report-log SOURCES log.c LINK test-report-support)
jts_add_test(report-damage SOURCES damage.c LINK test-report-support)
jts_add_test(report-profile SOURCES profile.c LINK test-report-support)
jts_add_test(report-command SOURCES command.c NEEDS jitscope-cli)

jts_add_test(report-memory SOURCES memory.c LINK test-report-support)
target_link_options(test-report-memory PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup)

# Programs that print a log of their own addresses. They are built without sanitizers.
function(add_subject name)
    add_custom_command(OUTPUT ${name}
        COMMAND ${CMAKE_C_COMPILER} -O1 -Wl,--build-id=0xabcdef0123456789 ${ARGN} -o ${name}
            ${CMAKE_CURRENT_SOURCE_DIR}/subject.c -ldl
        DEPENDS subject.c VERBATIM)
endfunction()
add_subject(subject-pie -fPIE -pie)
add_subject(subject-fixed -fno-PIE -no-pie)
add_subject(subject.so -fPIC -shared)
add_custom_target(report-subjects DEPENDS subject-pie subject-fixed subject.so)

jts_add_test(report-symbols SOURCES symbols.c LINK test-report-support NEEDS report-subjects)
target_compile_definitions(test-report-symbols PRIVATE
    SUBJECTS="${CMAKE_CURRENT_BINARY_DIR}" OBJCOPY="${CMAKE_OBJCOPY}")
