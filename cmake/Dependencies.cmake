# Finds all that the product needs. If anything is missing, one message names every package.
set(missing "")
macro(need found package)
  if(NOT ${found})
    list(APPEND missing ${package})
  endif()
endmacro()

function(stop_if_missing)
  if(missing)
    list(REMOVE_DUPLICATES missing)
    list(JOIN missing " " packages)
    message(FATAL_ERROR
      "To build batchloop, this system lacks some packages. On Debian:\n"
      " sudo apt-get install ${packages}\n"
      "Without root, install the wheel, which needs none of them; see docs/installing.md.")
  endif()
endfunction()

set(debian_packages
  build-essential libabsl-dev libboost-dev libcivetweb-dev libcli11-dev libcurl4-openssl-dev libfmt-dev
  libgrpc++-dev libmuparser-dev libprotobuf-dev libpugixml-dev libsimgrid-dev libssl-dev libzmq3-dev
  nlohmann-json3-dev pkg-config prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc
  python3-dev rapidjson-dev zlib1g-dev)

# Without a compiler, nothing else can be looked for.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)
  set(missing ${debian_packages})
  stop_if_missing()
endif()
enable_language(C CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "batchloop needs GCC 12 or later, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Name another in CXX, or install the wheel.")
endif()

find_package(Threads REQUIRED)
find_package(absl QUIET)
need(absl_FOUND libabsl-dev)
find_path(BOOST_INCLUDE boost/intrusive_ptr.hpp)  # for SimGrid's headers
need(BOOST_INCLUDE libboost-dev)
find_package(CLI11 QUIET)
need(CLI11_FOUND libcli11-dev)
find_package(fmt QUIET)
need(fmt_FOUND libfmt-dev)
find_package(muparser QUIET)
need(muparser_FOUND libmuparser-dev)
find_package(nlohmann_json QUIET)
need(nlohmann_json_FOUND nlohmann-json3-dev)
find_package(OpenSSL QUIET COMPONENTS Crypto)
need(OpenSSL_FOUND libssl-dev)
find_package(pugixml QUIET)
need(pugixml_FOUND libpugixml-dev)
find_path(RAPIDJSON_INCLUDE rapidjson/reader.h)
need(RAPIDJSON_INCLUDE rapidjson-dev)
find_package(ZLIB QUIET)
need(ZLIB_FOUND zlib1g-dev)
find_library(ZEROMQ zmq)  # Only the bridges to Batsim's and ElastiSim's schedulers need it.

find_package(prometheus-cpp QUIET)
need(prometheus-cpp_FOUND "prometheus-cpp-dev;libcivetweb-dev;libcurl4-openssl-dev")

# From version 22 on, protobuf needs libraries that only its own CMake files name.
find_package(Protobuf QUIET CONFIG)
if(NOT Protobuf_FOUND)
  find_package(Protobuf QUIET MODULE)
endif()
need(Protobuf_FOUND libprotobuf-dev)
if(NOT TARGET protobuf::protoc)
  list(APPEND missing protobuf-compiler)
endif()
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin)
need(GRPC_CPP_PLUGIN protobuf-compiler-grpc)
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_package(GrpcLibraries QUIET)
need(GrpcLibraries_FOUND libgrpc++-dev)
find_library(GRPC_REFLECTION grpc++_reflection)
need(GRPC_REFLECTION libgrpc++-dev)

find_package(PkgConfig QUIET)
need(PKG_CONFIG_FOUND pkg-config)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(simgrid QUIET IMPORTED_TARGET simgrid)
endif()
need(simgrid_FOUND libsimgrid-dev)

if(BATCHLOOP_NATIVE_MODULE)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  need(Python_FOUND python3-dev)
endif()
stop_if_missing()

# The engine drives SimGrid's solver more closely than its interface promises, so a new version needs
# the tests of tests/simcore/simgrid, and perhaps a line in simcore/simgrid/simgrid_versions.h.
if(simgrid_VERSION VERSION_LESS 3.32 OR simgrid_VERSION VERSION_GREATER_EQUAL 4.2)
  message(FATAL_ERROR
    "batchloop cannot use SimGrid ${simgrid_VERSION}, in ${simgrid_PREFIX}; it needs 3.32 to 4.1. "
    "Name the pkgconfig folder of another in PKG_CONFIG_PATH, or install the wheel, which has its own.")
endif()
