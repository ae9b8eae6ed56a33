# Debian's cross compilers, with libraries from its multiarch folders. qemu gets no -L: the cross
# sysroot's libc and the multiarch one would mix, and programs would hang.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${compiler_triplet}-gcc)
set(CMAKE_CXX_COMPILER ${compiler_triplet}-g++)
set(CMAKE_LIBRARY_ARCHITECTURE ${library_triplet})
set(ENV{PKG_CONFIG_LIBDIR} /usr/lib/${library_triplet}/pkgconfig:/usr/share/pkgconfig)
