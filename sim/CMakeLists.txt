pkg_check_modules(unicorn REQUIRED IMPORTED_TARGET GLOBAL unicorn>=2.0.1)
pkg_check_modules(sim_ffi REQUIRED IMPORTED_TARGET GLOBAL libffi)
file(GLOB sources CONFIGURE_DEPENDS *.c)
jts_add_library(jitscope-sim SOURCES ${sources} LINK jitscope PkgConfig::unicorn PkgConfig::sim_ffi)

# Unicorn 2.1 has a memory path of its own, and Debian 12 has 2.0.1. A test or benchmark that links
# these objects runs on the 2.1 that the scripts in ci/ install.
find_library(UNICORN21 unicorn PATHS $ENV{JITSCOPE_TOOLS}/unicorn21/lib NO_DEFAULT_PATH)
if(UNICORN21 AND NOT JITSCOPE_SANITIZER)
    add_library(sim-unicorn21 OBJECT EXCLUDE_FROM_ALL ${sources})
    cmake_path(GET UNICORN21 PARENT_PATH folder)
    target_include_directories(sim-unicorn21 SYSTEM PUBLIC ${folder}/../include)
    target_link_libraries(sim-unicorn21 PUBLIC jitscope PkgConfig::unicorn PkgConfig::sim_ffi m)
    target_link_options(sim-unicorn21 PUBLIC LINKER:-rpath,${folder}) # both have the same soname
    jts_private_headers(sim-unicorn21)
    jts_strict_warnings(sim-unicorn21)
endif()
