enable_language(CXX ASM)

add_library(bench-support STATIC support/bench.c)
target_include_directories(bench-support PUBLIC support)
target_compile_definitions(bench-support PUBLIC _GNU_SOURCE)
target_link_libraries(bench-support PUBLIC jitscope m)
jts_strict_warnings(bench-support)

# Each group has a target bench-GROUP and a script GROUP/run that prints its rows.
jts_add_folders(*)
