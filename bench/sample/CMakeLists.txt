add_executable(bench-sample sample.c)
target_link_libraries(bench-sample PRIVATE bench-support profiler)
target_compile_options(bench-sample PRIVATE -fno-omit-frame-pointer -fno-optimize-sibling-calls)
jts_strict_warnings(bench-sample)
