# Writes the linker's version script for one shared library. It exports what the public headers
# declare, the names that GDB and the ARM unwinder look for, and, under a version that changes with
# each release, the few internal symbols that its sibling libraries use.
cmake_minimum_required(VERSION 3.25)

function(list_symbols result flag)
    execute_process(COMMAND ${NM} --extern-only --format=just-symbols ${flag} ${ARGN}
        OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[^\n]+" names "${listing}")
    list(REMOVE_DUPLICATES names)
    set(${result} ${names} PARENT_SCOPE)
endfunction()

set(declared __jit_debug_descriptor __jit_debug_register_code __gnu_Unwind_Find_exidx)
file(GLOB headers ${HEADERS}/*.h)
foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "\nJTS_API [^(]*" declarations "${text}")
    list(TRANSFORM declarations REPLACE "^.*[ *\n](jts_[a-z0-9_]+)$" "\\1")
    list(APPEND declared ${declarations})
endforeach()

list_symbols(defined --defined-only ${ARCHIVE})
list(REMOVE_ITEM ARCHIVES ${ARCHIVE})
set(wanted "")
if(ARCHIVES)
    list_symbols(wanted --undefined-only ${ARCHIVES})
endif()

set(public "")
set(private "")
foreach(name IN LISTS defined)
    if(name IN_LIST declared)
        string(APPEND public "    ${name};\n")
    elseif(name IN_LIST wanted)
        string(APPEND private "    ${name};\n")
    endif()
endforeach()

file(WRITE ${OUTPUT} "JITSCOPE_${ABI} {\n  global:\n${public}  local: *;\n};\n")
if(private)
    file(APPEND ${OUTPUT} "JITSCOPE_PRIVATE_${VERSION} {\n${private}};\n")
endif()
