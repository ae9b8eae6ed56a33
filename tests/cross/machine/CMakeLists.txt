jts_add_cross_test(machine SOURCES machine.c)

if(TARGET jitscope-sim)
    jts_add_sim_test(sim-calls SOURCES sim_calls.c LINK PkgConfig::sim_ffi)
    jts_add_sim_test(sim-faults SOURCES sim_faults.c)
endif()
