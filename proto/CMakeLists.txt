# Generates C++ for `files`, which lie under `root`, and puts the names of the sources in `output`.
function(generate_proto output root)
  cmake_parse_arguments(PARSE_ARGV 2 arg "GRPC" "" "FILES")
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  file(GLOB protocol ${PROJECT_SOURCE_DIR}/proto/batchloop/*/*.proto)
  set(suffix pb)
  set(generator --cpp_out=${out})
  if(arg_GRPC)
    set(suffix grpc.pb)
    set(generator --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  foreach(file ${arg_FILES})
    string(REGEX REPLACE "proto$" ${suffix} stem ${out}/${file})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc ${generator} -I${root} -I${PROJECT_SOURCE_DIR}/proto ${root}/${file}
      DEPENDS ${root}/${file} ${protocol})
    list(APPEND sources ${stem}.cc)
  endforeach()
  set(${output} ${sources} PARENT_SCOPE)
endfunction()

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} batchloop/*/*.proto)
generate_proto(messages ${CMAKE_CURRENT_SOURCE_DIR} FILES ${files})
add_library(batchloop_proto STATIC ${messages})
target_include_directories(batchloop_proto SYSTEM PUBLIC
                           $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>)
target_link_libraries(batchloop_proto PUBLIC protobuf::libprotobuf)

generate_proto(stubs ${CMAKE_CURRENT_SOURCE_DIR} GRPC FILES batchloop/v1/simulator.proto)
add_library(batchloop_grpc STATIC ${stubs})
target_link_libraries(batchloop_grpc PUBLIC batchloop_proto GrpcLibraries::grpc++)

add_layer(wire wire USES formats PUBLIC batchloop_proto)
