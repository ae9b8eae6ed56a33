file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB check_sources CONFIGURE_DEPENDS check*.c)
if(NOT TARGET jitscope-check OR NOT check_sources)
    list(FILTER sources EXCLUDE REGEX "/check[^/]*$")
    set(has_check 0)
else()
    set(has_check 1)
endif()

jts_add_program(jitscope-cli SOURCES ${sources}
    LINK jitscope-report PkgConfig::report_needs $<TARGET_NAME_IF_EXISTS:jitscope-check>
        $<TARGET_NAME_IF_EXISTS:jitscope-check-sim> ${CMAKE_DL_LIBS})
target_compile_definitions(jitscope-cli PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64
    CLI_HAS_CHECK=${has_check})

# A port that `jitscope check` loads may call any public function of the core.
set_target_properties(jitscope-cli PROPERTIES OUTPUT_NAME jitscope ENABLE_EXPORTS ON
    LINK_LIBRARY_OVERRIDE_jitscope WHOLE_ARCHIVE)
