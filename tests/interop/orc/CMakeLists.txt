if(TARGET orc-run)
    jts_add_test(orc SOURCES orc.c NEEDS orc-run jitscope-cli)
    jts_add_test(elf SOURCES elf.c LINK jitscope-elf)
endif()
