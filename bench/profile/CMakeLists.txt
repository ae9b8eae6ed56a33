jts_add_program(bench-profile SOURCES profile.c LINK bench-support jitscope-report)
jts_private_headers(bench-profile)
