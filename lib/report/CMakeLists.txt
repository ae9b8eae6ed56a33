pkg_check_modules(report_needs REQUIRED IMPORTED_TARGET GLOBAL libdw libelf jansson zlib)
find_library(LIBIBERTY iberty REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
jts_add_library(jitscope-report SOURCES ${sources} LINK jitscope PkgConfig::report_needs ${LIBIBERTY} m)
