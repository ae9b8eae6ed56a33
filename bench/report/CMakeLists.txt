jts_add_program(bench-report SOURCES report.c LINK bench-support)
add_dependencies(bench-report jitscope-cli)
