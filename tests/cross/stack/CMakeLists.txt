add_library(test-stack-support STATIC functions.c)
jts_private_headers(test-stack-support)
target_include_directories(test-stack-support PUBLIC .)
target_link_libraries(test-stack-support PUBLIC test-support)

jts_add_cross_test(stack-walks SOURCES walks.c LINK test-stack-support)
jts_add_sim_test(stack-steps SOURCES steps.c LINK test-stack-support)
