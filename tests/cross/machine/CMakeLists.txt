jts_add_cross_test(machine SOURCES machine.c)

foreach(topic IN ITEMS calls faults signatures)
    jts_add_sim_test(sim-${topic} SOURCES sim_${topic}.c LINK PkgConfig::sim_ffi)
    if(TARGET sim-unicorn21)
        jts_add_sim_test(sim-${topic}-unicorn21 SOURCES sim_${topic}.c LINK sim-unicorn21)
    endif()
endforeach()

if(TARGET jitscope-sim AND NOT TARGET sim-unicorn21 AND NOT JITSCOPE_SANITIZER)
    add_test(NAME sim-unicorn21 COMMAND echo "skipped: JITSCOPE_TOOLS has no unicorn21")
    set_tests_properties(sim-unicorn21 PROPERTIES LABELS sim SKIP_REGULAR_EXPRESSION skipped)
endif()
