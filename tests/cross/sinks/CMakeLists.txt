# A collector that writes down what it is told, in VTune's place.
add_library(test-recorder MODULE recorder.c)

add_library(test-sinks-support STATIC outputs.c)
jts_private_headers(test-sinks-support)
target_include_directories(test-sinks-support PUBLIC .)
target_link_libraries(test-sinks-support PUBLIC test-support)
target_compile_definitions(test-sinks-support PUBLIC TEST_RECORDER="$<TARGET_FILE:test-recorder>"
    TEST_DEBUGGEE="$<TARGET_FILE:test-debuggee>")
add_dependencies(test-sinks-support test-recorder)

jts_add_test_program(debuggee SOURCES debuggee.c LINK test-stack-support)

jts_add_cross_test(sink-files SOURCES files.c LINK test-sinks-support)
jts_add_cross_test(sink-images SOURCES images.c LINK test-sinks-support)
jts_add_test(sink-vtune SOURCES vtune.c LINK test-sinks-support)
jts_add_test(sink-other-jit SOURCES other_jit.c LINK test-sinks-support)
jts_add_test(sink-stress SOURCES stress.c LINK test-sinks-support)
target_link_options(test-sink-stress PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)

if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu-arm$" AND TARGET tinyvm)
    jts_add_test(sink-remote-gdb SOURCES remote_gdb.c LINK test-sinks-support
        NEEDS tinyvm test-debuggee)
endif()
