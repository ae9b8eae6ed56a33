if(NOT JITSCOPE_INTEROP)
    return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(luajit REQUIRED luajit)

# The luajit program supplies Lua's API, so the module links jitscope alone. It stays loaded after
# lua_close, because the sampler's signal handler is in it.
add_library(luajit-module MODULE jitscope.c frames.c)
target_include_directories(luajit-module SYSTEM PRIVATE ${luajit_INCLUDE_DIRS})
target_link_libraries(luajit-module PRIVATE jitscope)
target_link_options(luajit-module PRIVATE LINKER:-z,nodelete)
set_target_properties(luajit-module PROPERTIES PREFIX "" OUTPUT_NAME jitscope
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lua)
jts_strict_warnings(luajit-module)
