find_library(TCC_LIBRARY tcc)
if(NOT TCC_LIBRARY)
    message(STATUS "tcc-run is left out: libtcc is not installed")
    return()
endif()

# Programs find their functions among the libraries loaded, so those must stay linked.
jts_add_program(tcc-run SOURCES main.c frames.c object.c
    LINK jitscope ${TCC_LIBRARY} ${CMAKE_DL_LIBS} -Wl,--push-state,--no-as-needed m gcc_s -Wl,--pop-state)
# A foreign libtcc comes without its runtime archive.
target_compile_definitions(tcc-run PRIVATE _GNU_SOURCE
    LINK_OPTIONS="$<$<BOOL:${CMAKE_CROSSCOMPILING}>:-nostdlib>")
