jts_add_test(hook-encoders SOURCES encoders.c)
