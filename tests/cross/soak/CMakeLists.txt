jts_add_cross_test(soak SOURCES soak.c)

# Its threads would starve a test beside it of the scheduler's ticks.
get_directory_property(runs TESTS)
set_tests_properties(${runs} PROPERTIES RUN_SERIAL ON)

# qemu-i386 mixes up the thread-local storage of threads that take signals, and the CPU runs this.
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES i386)
    set_target_properties(test-soak PROPERTIES CROSSCOMPILING_EMULATOR "")
endif()
