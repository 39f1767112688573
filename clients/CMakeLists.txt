add_layer(client cpp USES wire PRIVATE batchloop_grpc)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(batchloop ${sources})
compile_as_one(batchloop)
add_subdirectory(bridges)
if(BATCHLOOP_NATIVE_MODULE)
  add_subdirectory(python/native)
endif()
target_link_libraries(batchloop PRIVATE
  batchloop_client batchloop_service batchloop_policy batchloop_audit batchloop_batsim
  batchloop_elastisim batchloop_oar batchloop_slurm CLI11::CLI11)
target_compile_definitions(batchloop PRIVATE BATCHLOOP_VERSION="${PROJECT_VERSION}")

# Debian's SimGrid brings ns-3, whose libraries look up thousands of symbols in each other. The
# loader searches in the order of the link, so naming them first saves a fifth of each start.
find_library(SIMGRID simgrid HINTS ${simgrid_LIBRARY_DIRS} REQUIRED)
execute_process(COMMAND ldd ${SIMGRID} OUTPUT_VARIABLE needed)
string(REGEX MATCHALL "/[^ ]*/libns3-[^ ]*" ns3 "${needed}")
list(JOIN ns3 " " ns3)
target_link_options(batchloop PRIVATE "SHELL:-Wl,--no-as-needed ${ns3} ${SIMGRID} -Wl,--as-needed")
