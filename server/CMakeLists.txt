generate_proto(messages ${PROJECT_SOURCE_DIR} FILES server/worker/worker.proto)
add_library(batchloop_worker_proto STATIC ${messages})
target_link_libraries(batchloop_worker_proto PUBLIC batchloop_proto)

generate_proto(messages ${CMAKE_CURRENT_SOURCE_DIR}/service FILES grpc/health/v1/health.proto)
add_library(batchloop_health_proto STATIC ${messages})
target_link_libraries(batchloop_health_proto PUBLIC batchloop_proto)

add_layer(store store USES wire local PUBLIC ZLIB::ZLIB pugixml::pugixml)
add_layer(worker worker USES store environment PUBLIC batchloop_worker_proto)
add_layer(hosting hosting USES worker PUBLIC Threads::Threads nlohmann_json::nlohmann_json)
add_layer(embedded embedded USES hosting)
add_layer(service service USES hosting
  PUBLIC batchloop_grpc batchloop_health_proto ${GRPC_REFLECTION} prometheus-cpp::pull)
target_compile_definitions(batchloop_service PRIVATE BATCHLOOP_VERSION="${PROJECT_VERSION}")
if(TARGET absl::log_initialize)  # New versions of gRPC log through it.
  target_link_libraries(batchloop_service PRIVATE absl::log_initialize absl::log_sink_registry)
endif()
