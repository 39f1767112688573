find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/*.cc)
add_library(batchloop_client STATIC ${sources})
target_link_libraries(batchloop_client PUBLIC batchloop_formats PRIVATE batchloop_wire batchloop_grpc)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(batchloop ${sources})
target_link_libraries(batchloop PRIVATE batchloop_client batchloop_service batchloop_policy
                                        batchloop_results batchloop_audit CLI11::CLI11)
target_compile_definitions(batchloop PRIVATE BATCHLOOP_VERSION="${PROJECT_VERSION}")
