target_sources(jitscope-report PRIVATE output.c)
