if(TARGET tcc-run AND TARGET jitscope-cli)
    jts_add_test(sample-node SOURCES node.c LINK test-sample-support NEEDS tcc-run jitscope-cli)
endif()
