pkg_check_modules(check_ffi REQUIRED IMPORTED_TARGET GLOBAL libffi)
file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/arch/*/check/*.c)
jts_add_library(jitscope-check SOURCES ${sources} LINK jitscope PkgConfig::check_ffi)

if(TARGET jitscope-sim)
    pkg_check_modules(capstone REQUIRED IMPORTED_TARGET GLOBAL capstone)
    jts_add_library(jitscope-check-sim SOURCES sim/unicorn.c
        LINK jitscope-check jitscope-sim PkgConfig::capstone PkgConfig::unicorn)
    target_compile_definitions(jitscope-check-sim INTERFACE JTS_CHECK_SIM=1)
endif()
