if(TARGET asmjit-run)
    jts_add_test(asmjit SOURCES asmjit.c LINK jitscope-report NEEDS asmjit-run asmjit-port jitscope-cli)
endif()
