jts_add_cross_test(soak SOURCES soak.c)
