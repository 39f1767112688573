cmake_minimum_required(VERSION 3.25)
project(batchloop VERSION 0.1.0 LANGUAGES NONE)

option(BATCHLOOP_BUILD_TESTS "Build the tests and the benchmarks" ON)
option(BATCHLOOP_NATIVE_MODULE "Build the module that simulates inside Python" ON)

include(cmake/Dependencies.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
# The command looks for its helpers in ../lib/batchloop, in the build and wherever it is installed.
set(helpers ${CMAKE_BINARY_DIR}/lib/batchloop)

# Fused multiply-adds would make results differ between processors.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# GCC 12 reports these wrongly inside absl::InlinedVector and std::string.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")
# The native module is a shared library, made of the same objects as the command.
add_compile_options(-fPIC "$<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>")
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})

include(cmake/Layers.cmake)
add_subdirectory(simcore)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(clients)
include(cmake/Install.cmake)
if(BATCHLOOP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
include(cmake/Precompiled.cmake)
