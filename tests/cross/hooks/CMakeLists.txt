jts_add_cross_test(hook-entry SOURCES entry.c jit.c)
jts_add_cross_test(hook-exit SOURCES exit.c jit.c)
jts_add_test(hook-threads SOURCES threads.c jit.c)
jts_add_test(hook-jumps SOURCES jumps.cc jit.c)
