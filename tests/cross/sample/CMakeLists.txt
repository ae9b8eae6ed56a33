add_library(test-sample-support STATIC recording.c)
jts_private_headers(test-sample-support)
target_include_directories(test-sample-support PUBLIC .)
target_link_libraries(test-sample-support PUBLIC test-stack-support)

jts_add_test(sample-timers SOURCES timers.c LINK test-sample-support)
jts_add_test(sample-host SOURCES host.c thrower.cc LINK test-sample-support ${CMAKE_DL_LIBS})
jts_add_test(sample-order SOURCES order.c LINK test-sample-support)
jts_add_test(sample-log SOURCES log.c LINK test-sample-support ${CMAKE_DL_LIBS})
jts_add_cross_test(sample-stacks SOURCES stacks.c LINK test-sample-support)
jts_add_sim_test(sample-simulated SOURCES simulated.c LINK test-sample-support)
if(TARGET tcc-run AND TARGET jitscope-cli)
    jts_add_test(sample-tcc-run SOURCES tcc_run.c LINK test-sample-support NEEDS tcc-run jitscope-cli)
endif()

# qemu-i386 can give a thread that starts amid others' signals one of their thread pointers, and
# this test does little else. The CPU runs it.
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES i386)
    set_target_properties(test-sample-order PROPERTIES CROSSCOMPILING_EMULATOR "")
endif()
