jts_add_test(registry-model SOURCES model.c)
