# A new GCC with the headers and libraries of an old glibc, as install_portable_libraries in
# libraries.sh leaves them. Nothing is taken from this system, whose libraries need a newer glibc.
cmake_path(SET portable NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../.tools/portable)
set(triplet ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${portable}/bin/${triplet}-gcc)
set(CMAKE_CXX_COMPILER ${portable}/bin/${triplet}-g++)
set(CMAKE_PREFIX_PATH ${portable})
set(CMAKE_FIND_ROOT_PATH ${portable} ${portable}/${triplet}/sysroot)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${portable}/lib/pkgconfig)
