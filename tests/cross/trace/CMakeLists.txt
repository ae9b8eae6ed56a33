jts_add_cross_test(trace SOURCES trace.c LINK jitscope-report m)
