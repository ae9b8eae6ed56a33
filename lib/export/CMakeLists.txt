# The exports are part of jitscope-report.
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h
    COMMAND ${PROTOC_C} --c_out=. -I ${CMAKE_CURRENT_SOURCE_DIR} pprof.proto
    DEPENDS pprof.proto VERBATIM)

file(GLOB page_sources CONFIGURE_DEPENDS page/*)
add_custom_command(OUTPUT page.h
    COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
    DEPENDS ${page_sources} VERBATIM)

add_custom_target(jitscope-export-generated DEPENDS pprof.pb-c.c page.h)
add_dependencies(jitscope-report jitscope-export-generated)
add_dependencies(jitscope-generated jitscope-export-generated)

file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(jitscope-report PRIVATE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c.c)
target_include_directories(jitscope-report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(jitscope-report PUBLIC PkgConfig::protobuf_c)
