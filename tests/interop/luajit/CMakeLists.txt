if(TARGET luajit-module AND TARGET jitscope-report)
    jts_add_test(luajit SOURCES luajit.c LINK jitscope-report NEEDS luajit-module)
    target_compile_definitions(test-luajit PRIVATE
        LUAJIT_MODULE_DIR="$<TARGET_FILE_DIR:luajit-module>")
endif()
