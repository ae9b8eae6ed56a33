find_library(TCC_LIBRARY tcc)
if(NOT TCC_LIBRARY)
    message(STATUS "tcc-run is left out: libtcc is not installed")
    return()
endif()

# Programs find their functions among the libraries loaded, so those must stay linked.
jts_add_program(tcc-run SOURCES main.c frames.c object.c process.c source.c
    LINK jitscope ${TCC_LIBRARY} ${CMAKE_DL_LIBS} -Wl,--push-state,--no-as-needed m gcc_s -Wl,--pop-state
    -Wl,--wrap=open)

# Debian's foreign libtcc comes without its own folder. It gets this machine's headers, which serve
# every ISA, and an empty runtime archive, for which libgcc_s stands in.
set(tcc_folder "")
cmake_path(REPLACE_FILENAME TCC_LIBRARY tcc/libtcc1.a OUTPUT_VARIABLE tcc_runtime)
if(NOT EXISTS ${tcc_runtime})
    set(tcc_folder ${CMAKE_CURRENT_BINARY_DIR}/tcc)
    file(WRITE ${tcc_folder}/libtcc1.a "!<arch>\n")
    file(GLOB headers /usr/lib/*/tcc/include/*.h)
    file(COPY ${headers} DESTINATION ${tcc_folder}/include)
endif()
target_compile_definitions(tcc-run PRIVATE _GNU_SOURCE TCC_FOLDER="${tcc_folder}")
