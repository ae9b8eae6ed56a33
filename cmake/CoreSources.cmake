# Sets core_sources: every ISA, and all of lib/ but the folders that are libraries of their own.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH top)
if(NOT CMAKE_SCRIPT_MODE_FILE)
    set(recheck CONFIGURE_DEPENDS)
endif()
file(GLOB core_sources ${recheck} ${top}/lib/*/*.c ${top}/arch/*.c ${top}/arch/*/*.c)
list(FILTER core_sources EXCLUDE REGEX "/lib/(report|export|check|elf)/[^/]*$")
