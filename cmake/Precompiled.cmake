# Reading the same headers takes about half of each source file's time, in the compiler and in
# clang-tidy. The targets of a group share one precompiled copy, and so are all given its OPTIONS.
function(precompile group)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;FOR")
  # A target of its own, so that ./dev lint can make it without building any code.
  set(owner ${group}_headers)
  file(CONFIGURE OUTPUT ${owner}.cc CONTENT "")
  add_library(${owner} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/${owner}.cc)
  target_link_libraries(${owner} PRIVATE absl::statusor fmt::fmt)
  target_compile_options(${owner} PRIVATE ${arg_OPTIONS})
  target_precompile_headers(${owner} PRIVATE
    <absl/container/flat_hash_map.h> <absl/functional/function_ref.h> <fmt/format.h> <fmt/ranges.h>
    <algorithm> <chrono> <cmath> <filesystem> <map> <set>
    simcore/model/simulation.h simcore/model/status.h ${arg_HEADERS})
  foreach(target ${arg_FOR})
    target_compile_options(${target} PRIVATE ${arg_OPTIONS})
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endforeach()
endfunction()

# Not for batchloop_model itself: the compiler gives no warnings about a precompiled header.
precompile(simcore
  FOR batchloop_output batchloop_text batchloop_applications batchloop_platforms batchloop_workloads batchloop_series
      batchloop_snapshots batchloop_formats batchloop_workload batchloop_audit batchloop_machine batchloop_engine
      batchloop_simgrid batchloop_history batchloop_resources batchloop_execution batchloop_batch
      batchloop_results batchloop_local batchloop_scheduling batchloop_policy batchloop_environment)
precompile(protocol
  HEADERS <google/protobuf/generated_message_reflection.h> <google/protobuf/map_field.h>
  FOR batchloop_wire batchloop_store batchloop_worker batchloop_hosting batchloop_embedded
      batchloop_service batchloop_client batchloop)
target_link_libraries(protocol_headers PRIVATE protobuf::libprotobuf)  # for its definitions
# A bridge's time goes into waiting for another program, and optimised JSON code is slow to compile.
precompile(bridges HEADERS <nlohmann/json.hpp> OPTIONS -O1
  FOR batchloop_bridge batchloop_batsim batchloop_elastisim batchloop_oar batchloop_slurm)
if(BATCHLOOP_BUILD_TESTS)
  find_package(GTest REQUIRED)
  # Optimising the tests themselves takes longer than it saves.
  precompile(tests HEADERS <gmock/gmock.h> <gtest/gtest.h> OPTIONS -O0 FOR batchloop_tests)
  target_link_libraries(tests_headers PRIVATE GTest::gmock)  # for its definitions
endif()
