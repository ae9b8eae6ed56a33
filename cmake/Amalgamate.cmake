# Writes the core as one jitscope.c and one jitscope.h, for projects that vendor it:
#   cmake -D OUTPUT=FOLDER -P cmake/Amalgamate.cmake
cmake_minimum_required(VERSION 3.25)
if(NOT OUTPUT)
    message(FATAL_ERROR "Name a folder with -D OUTPUT=FOLDER, before -P")
endif()

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH top)
include(${top}/cmake/CoreSources.cmake)
set(own_include "#include (\"[^\"]+\"|<jitscope/[^>]+>)\n")

# Appends a file, after those of ours that it includes and that are not there yet.
function(append_file target path)
    get_property(done GLOBAL PROPERTY appended)
    if(path IN_LIST done)
        return()
    endif()
    set_property(GLOBAL APPEND PROPERTY appended ${path})
    file(READ ${path} text)
    string(REGEX MATCHALL "${own_include}" includes "${text}")
    list(TRANSFORM includes REPLACE "#include .(.*).\n" "\\1")
    foreach(name IN LISTS includes)
        unset(found)
        find_file(found ${name} PATHS ${top}/include ${top}/lib ${top} NO_DEFAULT_PATH NO_CACHE REQUIRED)
        append_file(${target} ${found})
    endforeach()
    string(REGEX REPLACE "${own_include}" "" text "${text}")
    file(RELATIVE_PATH name ${top} ${path})
    file(APPEND ${target} "\n/* ---- ${name} ---- */\n\n${text}")
endfunction()

file(READ ${top}/LICENSE licence)
set(banner "/* Generated from jitscope's sources by cmake/Amalgamate.cmake.\n\n${licence}*/\n")

file(WRITE ${OUTPUT}/jitscope.h "${banner}")
append_file(${OUTPUT}/jitscope.h ${top}/include/jitscope/jitscope.h)

file(WRITE ${OUTPUT}/jitscope.c "${banner}" [[
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
#define _Thread_local _Thread_local __attribute__((tls_model("initial-exec")))

#include "jitscope.h"
]])
foreach(source IN LISTS core_sources)
    append_file(${OUTPUT}/jitscope.c ${source})
endforeach()
