jts_add_cross_test(machine SOURCES machine.c)
