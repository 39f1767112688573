find_package(GTest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cc *_test.cc fuzz/targets.cc)
add_executable(batchloop_tests ${sources})
# Like a layer, each part of simcore's tests is compiled as one file, and so is each other top folder.
set_target_properties(batchloop_tests PROPERTIES UNITY_BUILD ${BATCHLOOP_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  file(RELATIVE_PATH path ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  string(REGEX MATCH "^(simcore/)?[^/]+" folder ${path})
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_compile_definitions(batchloop_tests PRIVATE
  BATCHLOOP_BIN="$<TARGET_FILE:batchloop>" BATCHLOOP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(batchloop_tests PRIVATE
  batchloop_client batchloop_service batchloop_policy batchloop_audit batchloop_slurm
  batchloop_embedded GTest::gmock_main ${RAPIDCHECK})
add_dependencies(batchloop_tests batchloop)
gtest_discover_tests(batchloop_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS test_*.py)
foreach(module ${modules})
  cmake_path(GET module STEM name)
  add_test(NAME Python.${name} COMMAND ${PROJECT_SOURCE_DIR}/.venv/bin/pytest -q -rs ${module})
  set_tests_properties(Python.${name} PROPERTIES
    ENVIRONMENT BATCHLOOP_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/batchloop TIMEOUT 900 COST 100)
endforeach()

# It links only with Clang; see the preset "fuzz".
add_executable(batchloop_fuzz EXCLUDE_FROM_ALL fuzz/main.cc fuzz/targets.cc)
target_link_libraries(batchloop_fuzz PRIVATE batchloop_worker batchloop_audit batchloop_slurm)
target_link_options(batchloop_fuzz PRIVATE -fsanitize=fuzzer)

# For clang-tidy. test_install.py builds them against the installed library.
add_library(cpp_example OBJECT EXCLUDE_FROM_ALL ../examples/cpp/local_policy.cc
                                                ../examples/cpp/remote_policy.cc)
target_link_libraries(cpp_example PRIVATE batchloop_client batchloop_local batchloop_policy)
