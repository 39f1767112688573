find_package(prometheus-cpp REQUIRED)
find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

function(server_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(batchloop_${folder} STATIC ${sources})
  target_link_libraries(batchloop_${folder} PUBLIC ${ARGN})
endfunction()

generate_proto(messages ${PROJECT_SOURCE_DIR} FILES server/worker/worker.proto)
add_library(batchloop_worker_proto STATIC ${messages})
target_link_libraries(batchloop_worker_proto PUBLIC batchloop_proto)

find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)
generate_proto(messages ${GRPC_PROTO_DIR} FILES grpc/health/v1/health.proto)
add_library(batchloop_health_proto STATIC ${messages})
target_link_libraries(batchloop_health_proto PUBLIC batchloop_proto)

server_library(wire batchloop_formats batchloop_proto)
server_library(store batchloop_wire batchloop_local ZLIB::ZLIB pugixml::pugixml)
server_library(worker batchloop_store batchloop_worker_proto batchloop_environment)
server_library(hosting batchloop_worker Threads::Threads nlohmann_json::nlohmann_json)
server_library(service batchloop_hosting batchloop_grpc batchloop_health_proto ${GRPC_REFLECTION}
               prometheus-cpp::pull)
target_compile_definitions(batchloop_service PRIVATE BATCHLOOP_VERSION="${PROJECT_VERSION}")
