jts_add_cross_test(soak SOURCES soak.c)

# qemu-i386 mixes up the thread-local storage of threads that take signals, and the CPU runs this.
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES i386)
    set_target_properties(test-soak PROPERTIES CROSSCOMPILING_EMULATOR "")
endif()
