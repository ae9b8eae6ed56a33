pkg_check_modules(elf_needs REQUIRED IMPORTED_TARGET GLOBAL libdw>=0.188 libelf)

file(GLOB sources CONFIGURE_DEPENDS *.c)
jts_add_library(jitscope-elf SOURCES ${sources} LINK jitscope PkgConfig::elf_needs)
