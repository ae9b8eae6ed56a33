add_executable(bench-events events.c ordered_map.cc)
target_link_libraries(bench-events PRIVATE bench-support)
jts_strict_warnings(bench-events)
set_target_properties(bench-events PROPERTIES CXX_EXTENSIONS OFF) # names the standard for clang-tidy
