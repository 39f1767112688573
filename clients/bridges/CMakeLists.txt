add_layer(bridge common USES machine output text PUBLIC nlohmann_json::nlohmann_json)
add_layer(batsim batsim USES bridge simgrid workloads)
add_layer(elastisim elastisim USES bridge)
add_layer(oar oar USES bridge)
add_layer(slurm slurm USES bridge platforms)
target_compile_definitions(batchloop_slurm PRIVATE
  BATCHLOOP_LIBRARY_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")

if(ZEROMQ)
  target_link_libraries(batchloop_bridge PRIVATE ${ZEROMQ})
  set_source_files_properties(common/peer.cc PROPERTIES COMPILE_DEFINITIONS BATCHLOOP_HAS_ZEROMQ)
endif()

configure_file(oar/oar_agent.pl ${helpers}/oar_agent.pl COPYONLY)
configure_file(oar/BatchloopClock.pm ${helpers}/BatchloopClock.pm COPYONLY)
configure_file(oar/BatchloopPasses.pm ${helpers}/BatchloopPasses.pm COPYONLY)
add_subdirectory(slurm)
