# A layer is one folder of sources, built as the static library batchloop_NAME.
#
#   add_layer(NAME FOLDER [WITH_SUBFOLDERS] [USES layers...] [PUBLIC libraries...] [PRIVATE libraries...])
#
# A layer may call only the layers that it USES, and those below them. The command links all layers
# together, which would hide a call in the wrong direction. So each layer is also linked alone and
# whole, as link_NAME. The linker cannot see what lies in a header: tests/cmake/test_layers.py
# checks the includes against the list that is written here.
set(layer_list ${PROJECT_BINARY_DIR}/layers.txt)
file(WRITE ${layer_list} "")
file(CONFIGURE OUTPUT empty_main.cc CONTENT "int main() {}\n")

# Most of a small file's time goes into the templates that its neighbours use too. So the sources of
# a target are compiled as one, and their private names must differ; test_layers.py checks that.
option(BATCHLOOP_UNITY "Compile each layer as one file: faster in all, slower after one edit" ON)
function(compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${BATCHLOOP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

function(add_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "WITH_SUBFOLDERS" "" "USES;PUBLIC;PRIVATE")
  set(glob GLOB)
  if(arg_WITH_SUBFOLDERS)
    set(glob GLOB_RECURSE)
  endif()
  file(${glob} sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(batchloop_${name} STATIC ${sources})
  compile_as_one(batchloop_${name})
  foreach(layer ${arg_USES})
    # The linker would accept a circle of static libraries.
    if(NOT TARGET batchloop_${layer})
      message(FATAL_ERROR "${name} uses ${layer}, which is not among the layers below it")
    endif()
    target_link_libraries(batchloop_${name} PUBLIC batchloop_${layer})
  endforeach()
  target_link_libraries(batchloop_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  set_target_properties(batchloop_${name} PROPERTIES LAYER_FOLDER ${path}
                                                     LAYER_HAS_SUBFOLDERS ${arg_WITH_SUBFOLDERS})
  list(JOIN arg_USES " " uses)
  file(APPEND ${layer_list} "${name} ${path} ${uses}\n")
  if(BATCHLOOP_BUILD_TESTS)
    add_executable(link_${name} ${PROJECT_BINARY_DIR}/empty_main.cc)
    target_link_libraries(link_${name} PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,batchloop_${name}>")
    set_target_properties(link_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY links)
  endif()
endfunction()

# Sets `output` to the given libraries and all of ours that they link, directly or not.
function(libraries_needed_by output)
  set(found "")
  set(waiting ${ARGN})
  while(waiting)
    list(POP_FRONT waiting library)
    if(library MATCHES "^batchloop_" AND NOT library IN_LIST found)
      list(APPEND found ${library})
      get_target_property(linked ${library} LINK_LIBRARIES)
      list(APPEND waiting ${linked})
    endif()
  endwhile()
  set(${output} ${found} PARENT_SCOPE)
endfunction()

# Sets `output` to a layer's headers, relative to the root. A library of generated code has none.
function(headers_of_layer output library)
  get_target_property(folder ${library} LAYER_FOLDER)
  get_target_property(has_subfolders ${library} LAYER_HAS_SUBFOLDERS)
  set(glob GLOB)
  if(has_subfolders)
    set(glob GLOB_RECURSE)
  endif()
  set(headers "")
  if(folder)
    file(${glob} headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
         ${PROJECT_SOURCE_DIR}/${folder}/*.h)
  endif()
  set(${output} ${headers} PARENT_SCOPE)
endfunction()
