find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/*.cc)
add_library(batchloop_client STATIC ${sources})
target_link_libraries(batchloop_client PUBLIC batchloop_formats PRIVATE batchloop_wire batchloop_grpc)

file(GLOB sources CONFIGURE_DEPENDS bridge/*.cc compat/*.cc oar/*.cc slurm/*.cc)
add_library(batchloop_bridges STATIC ${sources})
target_link_libraries(batchloop_bridges
  PUBLIC batchloop_formats batchloop_machine PRIVATE batchloop_output nlohmann_json::nlohmann_json)
# Their time goes into waiting for another program, and optimised JSON code is slow to compile.
target_compile_options(batchloop_bridges PRIVATE -O1)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(batchloop ${sources})
target_link_libraries(batchloop PRIVATE batchloop_client batchloop_service batchloop_policy
                                        batchloop_results batchloop_audit batchloop_bridges CLI11::CLI11)
target_compile_definitions(batchloop PRIVATE BATCHLOOP_VERSION="${PROJECT_VERSION}")

# Debian's SimGrid brings ns-3, whose libraries look up thousands of symbols in each other. The
# loader searches in the order of the link, so naming them first saves a fifth of each start.
find_library(SIMGRID simgrid HINTS ${simgrid_LIBRARY_DIRS} REQUIRED)
execute_process(COMMAND ldd ${SIMGRID} OUTPUT_VARIABLE needed)
string(REGEX MATCHALL "/[^ ]*/libns3-[^ ]*" ns3 "${needed}")
list(JOIN ns3 " " ns3)
target_link_options(batchloop PRIVATE "SHELL:-Wl,--no-as-needed ${ns3} ${SIMGRID} -Wl,--as-needed")

find_library(ZEROMQ zmq)
if(ZEROMQ)
  target_link_libraries(batchloop_bridges PRIVATE ${ZEROMQ})
  set_source_files_properties(compat/peer.cc PROPERTIES COMPILE_DEFINITIONS BATCHLOOP_HAS_ZEROMQ)
endif()

set(helpers ${PROJECT_BINARY_DIR}/lib/batchloop)
configure_file(oar/oar_agent.pl ${helpers}/oar_agent.pl COPYONLY)
configure_file(oar/BatchloopClock.pm ${helpers}/BatchloopClock.pm COPYONLY)
add_subdirectory(slurm)
