jts_add_test(base SOURCES base.c)
jts_add_test(runtime SOURCES runtime.c)
