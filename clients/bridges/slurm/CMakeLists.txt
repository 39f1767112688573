# What runs inside or beside Slurm's own programs.
find_library(SLURM slurm)
find_path(SLURM_INCLUDE slurm/slurm.h)
find_path(SLURM_PLUGINS libslurmfull.so PATHS ${CMAKE_SYSTEM_PREFIX_PATH}
          PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE}/slurm-wlm lib/slurm lib64/slurm)
set_source_files_properties(controller.cc DIRECTORY .. PROPERTIES
  COMPILE_DEFINITIONS BATCHLOOP_SLURM_PLUGINS="${SLURM_PLUGINS}")
if(NOT SLURM OR NOT SLURM_INCLUDE OR NOT SLURM_PLUGINS)
  return()
endif()

add_library(slurm_clock MODULE preload/nodes.cc preload/turns.cc preload/waits.cc)
add_library(slurm_site MODULE preload/rollup.cc preload/sockets.cc preload/users.cc)
add_executable(slurm_agent agent/agent.cc)
target_link_libraries(slurm_agent PRIVATE ${SLURM} nlohmann_json::nlohmann_json)
foreach(helper slurm_clock slurm_site slurm_agent)
  target_include_directories(${helper} PRIVATE ${SLURM_INCLUDE})
  # Slurm's programs are not built with the sanitizers, and fortified headers define poll().
  target_compile_options(${helper} PRIVATE -fno-sanitize=all -fvisibility=hidden -U_FORTIFY_SOURCE)
  target_link_options(${helper} PRIVATE -fno-sanitize=all)
  set_target_properties(${helper} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${helpers} RUNTIME_OUTPUT_DIRECTORY ${helpers})
  add_dependencies(batchloop ${helper})
endforeach()
