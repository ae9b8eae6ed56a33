add_executable(bench-events events.c ordered_map.cc)
target_link_libraries(bench-events PRIVATE bench-support)
jts_strict_warnings(bench-events)
