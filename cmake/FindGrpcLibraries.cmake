# Makes the target GrpcLibraries::grpc++. It needs Abseil's targets.
#
# gRPC's own CMake files ask pkg-config, which follows every path among Abseil's hundred libraries.
# With Debian 13's, or conda-forge's, that takes minutes.
find_path(GRPC_INCLUDE grpcpp/grpcpp.h)
find_library(GRPC_CPP_LIBRARY grpc++)
find_library(GRPC_CORE_LIBRARY grpc)
find_library(GRPC_GPR_LIBRARY gpr)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(GrpcLibraries
  REQUIRED_VARS GRPC_CPP_LIBRARY GRPC_CORE_LIBRARY GRPC_GPR_LIBRARY GRPC_INCLUDE)

if(GrpcLibraries_FOUND AND NOT TARGET GrpcLibraries::grpc++)
  add_library(GrpcLibraries::grpc++ INTERFACE IMPORTED)
  target_include_directories(GrpcLibraries::grpc++ INTERFACE ${GRPC_INCLUDE})
  target_link_libraries(GrpcLibraries::grpc++ INTERFACE
    ${GRPC_CPP_LIBRARY} ${GRPC_CORE_LIBRARY} ${GRPC_GPR_LIBRARY} absl::synchronization absl::cord
    $<TARGET_NAME_IF_EXISTS:absl::absl_check>)
endif()
