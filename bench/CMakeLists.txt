add_executable(service_bench EXCLUDE_FROM_ALL service_bench.cc)
target_link_libraries(service_bench PRIVATE batchloop_client batchloop_grpc batchloop_wire
                                            batchloop_local batchloop_policy)
