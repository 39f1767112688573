# One library for each folder, so that a dependency against the grain fails to link.
find_package(muparser REQUIRED)
find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(simgrid REQUIRED IMPORTED_TARGET simgrid)

function(simcore_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(batchloop_${folder} STATIC ${sources})
  target_link_libraries(batchloop_${folder} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

simcore_library(model
  PUBLIC absl::statusor absl::inlined_vector absl::flat_hash_map absl::flat_hash_set absl::btree
         absl::strings absl::cord fmt::fmt
  PRIVATE muparser::muparser)
simcore_library(machine PUBLIC batchloop_model PRIVATE PkgConfig::simgrid)
simcore_library(engine PUBLIC batchloop_machine PRIVATE PkgConfig::simgrid)
simcore_library(batch PUBLIC batchloop_engine)
simcore_library(formats
  PUBLIC batchloop_model
  PRIVATE absl::time pugixml::pugixml ZLIB::ZLIB)
simcore_library(output PUBLIC batchloop_model PRIVATE ZLIB::ZLIB)
simcore_library(results PUBLIC batchloop_batch batchloop_output PRIVATE nlohmann_json::nlohmann_json)
simcore_library(policy PUBLIC batchloop_model)
simcore_library(workload PUBLIC batchloop_formats PRIVATE batchloop_output nlohmann_json::nlohmann_json)
simcore_library(audit PUBLIC batchloop_formats batchloop_output)
simcore_library(local PUBLIC batchloop_workload PRIVATE batchloop_results)
simcore_library(environment PUBLIC batchloop_local batchloop_policy)
