add_layer(base base
  PUBLIC absl::statusor absl::inlined_vector absl::flat_hash_map absl::flat_hash_set absl::btree
         absl::strings absl::cord fmt::fmt)
add_layer(model model USES base PRIVATE muparser::muparser)
add_layer(output output USES model PRIVATE ZLIB::ZLIB)

add_layer(text formats/text USES model PRIVATE absl::time OpenSSL::Crypto ZLIB::ZLIB)
target_include_directories(batchloop_text SYSTEM PUBLIC $<BUILD_INTERFACE:${RAPIDJSON_INCLUDE}>)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 19)
  # RapidJSON 1.1 has a faulty template that nothing uses, and this Clang would check it anyway.
  target_compile_options(batchloop_text PRIVATE
    -fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20)
endif()
add_layer(applications formats/applications USES text)
add_layer(platforms formats/platforms USES text PRIVATE pugixml::pugixml)
add_layer(workloads formats/workloads WITH_SUBFOLDERS USES applications platforms PRIVATE absl::time)
# Each of these has its own meaning for names such as kUser.
set_source_files_properties(formats/workloads/logs/grid_engine_format.cc
  formats/workloads/logs/lsf_format.cc formats/workloads/logs/swf_reader.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_layer(snapshots formats/snapshots USES platforms workloads PRIVATE absl::time)
add_layer(series formats/series USES text PRIVATE absl::time)
add_layer(formats formats USES snapshots output)
add_layer(workload workload USES workloads output PRIVATE nlohmann_json::nlohmann_json)
add_layer(audit audit USES text output)

add_layer(machine machine USES model)
add_layer(engine engine WITH_SUBFOLDERS USES machine)
add_layer(simgrid simgrid USES engine PRIVATE PkgConfig::simgrid)
target_include_directories(batchloop_simgrid SYSTEM PRIVATE ${BOOST_INCLUDE})
add_layer(history history USES machine)
add_layer(resources resources USES engine)
add_layer(execution execution USES resources history)
add_layer(batch batch USES execution)
add_layer(results results USES history output PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(batchloop_results PRIVATE BATCHLOOP_VERSION="${PROJECT_VERSION}")
add_layer(local local USES batch formats results series simgrid workload PRIVATE absl::time)

add_layer(scheduling scheduling USES model)
add_layer(slurm_model slurm_model USES scheduling platforms)
add_layer(policy policy USES scheduling slurm_model)
add_layer(environment environment USES local policy)
