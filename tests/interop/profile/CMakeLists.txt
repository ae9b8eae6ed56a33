jts_add_test(profile-readers SOURCES readers.c LINK test-profile-fixture jitscope-report
    NEEDS jitscope-cli tinyvm)
