if(TARGET tinyvm)
    jts_add_test(setuid SOURCES setuid.c NEEDS tinyvm)
endif()
