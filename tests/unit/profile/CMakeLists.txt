add_library(test-profile-fixture STATIC fixture.c)
jts_private_headers(test-profile-fixture)
target_include_directories(test-profile-fixture PUBLIC .)
target_link_libraries(test-profile-fixture PUBLIC test-support)

jts_add_test(profile-code-map SOURCES code_map.c)
jts_add_test(profile-views SOURCES views.c LINK test-profile-fixture)
jts_add_test(profile-live SOURCES live.c LINK test-profile-fixture)
if(TARGET jitscope-report)
    jts_add_test(profile-exports SOURCES exports.c LINK test-profile-fixture jitscope-report)
    jts_add_test(profile-memory SOURCES memory.c LINK test-profile-fixture jitscope-report)
    target_link_options(test-profile-memory PRIVATE
        LINKER:--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=strdup)
endif()
