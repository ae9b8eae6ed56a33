if(TARGET jitscope-sim)
    jts_add_program(bench-sim SOURCES sim.c LINK bench-support jitscope-sim)
    add_dependencies(bench-sim jitscope-cli)
endif()
