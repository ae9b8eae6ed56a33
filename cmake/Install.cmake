# Shared libraries, install rules and packages. It runs once every library is complete.
include(CMakePackageConfigHelpers)

# Before 1.0, each minor version may change the interface.
set(abi_version ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/jitscope)
set(public_headers ${PROJECT_SOURCE_DIR}/include/jitscope)

set(libraries "")
set(archives "")
foreach(name jitscope jitscope-report jitscope-elf jitscope-sim jitscope-check jitscope-check-sim)
    if(TARGET ${name})
        list(APPEND libraries ${name})
        list(APPEND archives $<TARGET_FILE:${name}>)
    endif()
endforeach()

function(jts_add_shared name)
    set(script ${PROJECT_BINARY_DIR}/lib/${name}.symbols)
    add_custom_command(OUTPUT ${script}
        COMMAND ${CMAKE_COMMAND} -D NM=${CMAKE_NM} -D ARCHIVE=$<TARGET_FILE:${name}>
            -D "ARCHIVES=${archives}" -D HEADERS=${public_headers} -D ABI=${abi_version}
            -D VERSION=${PROJECT_VERSION} -D OUTPUT=${script}
            -P ${PROJECT_SOURCE_DIR}/cmake/Symbols.cmake
        DEPENDS ${libraries} ${PROJECT_SOURCE_DIR}/cmake/Symbols.cmake VERBATIM)

    add_library(${name}-shared SHARED $<TARGET_OBJECTS:${name}> ${script})
    get_target_property(needs ${name} LINK_LIBRARIES)
    set(siblings ${needs})
    list(FILTER siblings INCLUDE REGEX "^jitscope")
    list(TRANSFORM siblings APPEND -shared)
    list(FILTER needs EXCLUDE REGEX "^(jitscope|::@)")
    target_link_libraries(${name}-shared PUBLIC ${siblings} PRIVATE ${needs})
    target_include_directories(${name}-shared INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    # The core's signal handler and thread destructors outlive its last runtime, so it stays loaded.
    target_link_options(${name}-shared PRIVATE
        LINKER:--version-script=${script},--no-undefined,-z,now,-z,nodelete)
    set_target_properties(${name}-shared PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name}
        VERSION ${PROJECT_VERSION} SOVERSION ${abi_version} LINK_DEPENDS ${script}
        LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH $ORIGIN)
    install(TARGETS ${name}-shared EXPORT jitscope)
endfunction()

# The last two arguments are what only a static link needs.
function(jts_add_pkg_config name description requires_private libs_private)
    if(NOT TARGET ${name})
        return()
    endif()
    get_target_property(requires ${name} LINK_LIBRARIES)
    list(FILTER requires INCLUDE REGEX "^jitscope")
    list(JOIN requires " " requires)
    file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR})
    file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(cmake/jitscope.pc.in lib/${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/lib/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

foreach(name IN LISTS libraries)
    jts_add_shared(${name})
    if(NOT name STREQUAL jitscope)
        install(TARGETS ${name})
    endif()
endforeach()
set_target_properties(jitscope PROPERTIES EXPORT_NAME jitscope-static)
install(TARGETS jitscope EXPORT jitscope)
install(DIRECTORY ${public_headers} TYPE INCLUDE)
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(TARGET jitscope-cli)
    install(TARGETS jitscope-cli)
    install(FILES cli/jitscope.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

list(JOIN gdb_link_options " " gdb_flags)
jts_add_pkg_config(jitscope "${PROJECT_DESCRIPTION}" "" "-pthread -ldl ${gdb_flags}")
jts_add_pkg_config(jitscope-report "Tick logs, call traces and profile exports"
    "libdw libelf jansson libprotobuf-c zlib" "-liberty -lm")
jts_add_pkg_config(jitscope-elf "Registers the functions of an in-memory ELF object" "libdw libelf" "")
jts_add_pkg_config(jitscope-sim "Runs any ISA's generated code on Unicorn (GPL-2.0)" "unicorn libffi" "-lm")
jts_add_pkg_config(jitscope-check "Conformance checks for a JIT's back end" "libffi" "")
jts_add_pkg_config(jitscope-check-sim "Runs the conformance checks on Unicorn (GPL-2.0)" "capstone" "")

install(EXPORT jitscope NAMESPACE jitscope:: FILE jitscope-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(jitscope-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/jitscope-config.cmake ${PROJECT_BINARY_DIR}/jitscope-config-version.cmake
    DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The jitscope authors")
set(CPACK_PACKAGE_DESCRIPTION "Libraries, headers and the jitscope command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME jitscope-${PROJECT_VERSION})
string(REGEX REPLACE "([][+.*?()^$])" "[\\1]" source_pattern ${PROJECT_SOURCE_DIR})
set(CPACK_SOURCE_IGNORE_FILES "^${source_pattern}/(build|[.]git)(/|$)" "/_CPack_Packages/" "[.](deb|tar[.]gz)$")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
