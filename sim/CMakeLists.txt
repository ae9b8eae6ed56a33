pkg_check_modules(unicorn REQUIRED IMPORTED_TARGET GLOBAL unicorn>=2.0.1)
pkg_check_modules(sim_ffi REQUIRED IMPORTED_TARGET GLOBAL libffi)
file(GLOB sources CONFIGURE_DEPENDS *.c)
jts_add_library(jitscope-sim SOURCES ${sources} LINK jitscope PkgConfig::unicorn PkgConfig::sim_ffi)
