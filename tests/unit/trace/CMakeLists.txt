jts_add_test(trace-report SOURCES trace_report.c NEEDS jitscope-cli)
