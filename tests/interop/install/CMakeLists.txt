if(JITSCOPE_INSTALL)
    jts_add_test(install SOURCES install.c)
    target_compile_definitions(test-install PRIVATE BUILD_DIR="${PROJECT_BINARY_DIR}")
endif()
