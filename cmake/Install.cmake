# cmake --install, which also fills the wheel, and the Debian packages of ./dev package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The command looks for its helpers in ../lib/batchloop, on any system.
install(TARGETS batchloop RUNTIME DESTINATION bin COMPONENT runtime)
install(FILES clients/bridges/oar/oar_agent.pl clients/bridges/oar/BatchloopClock.pm
              clients/bridges/oar/BatchloopPasses.pm
        DESTINATION lib/batchloop COMPONENT runtime)
install(TARGETS slurm_clock slurm_site DESTINATION lib/batchloop COMPONENT runtime)
install(DIRECTORY ${helpers}/slurm_adapter DESTINATION lib/batchloop COMPONENT runtime)
if(BATCHLOOP_NATIVE_MODULE)
  install(TARGETS native_module DESTINATION lib/batchloop COMPONENT runtime)
endif()
if(SKBUILD)  # The wheel needs no more.
  return()
endif()

install(DIRECTORY proto/batchloop/v1 DESTINATION share/batchloop/proto/batchloop COMPONENT runtime)
install(FILES deploy/systemd/batchloop.service DESTINATION lib/systemd/system COMPONENT runtime)
install(DIRECTORY docs examples DESTINATION share/doc/batchloop USE_SOURCE_PERMISSIONS
        COMPONENT runtime PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/batchloop COMPONENT runtime)
install(FILES LICENSE DESTINATION share/doc/batchloop RENAME copyright COMPONENT runtime)

# The libraries that a program may link, each with the layers below it and their headers.
libraries_needed_by(installed_libraries batchloop_client batchloop_local batchloop_policy)
foreach(library ${installed_libraries})
  string(REGEX REPLACE "^batchloop_" "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(${library} INTERFACE cxx_std_20)
  install(TARGETS ${library} EXPORT batchloop
          ARCHIVE DESTINATION lib/batchloop COMPONENT dev
          INCLUDES DESTINATION include/batchloop)
  headers_of_layer(headers ${library})
  foreach(header ${headers})
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION include/batchloop/${folder} COMPONENT dev)
  endforeach()
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/batchloop/v1
        DESTINATION include/batchloop/batchloop COMPONENT dev FILES_MATCHING PATTERN *.h)

set(config_folder lib/cmake/batchloop)
install(EXPORT batchloop NAMESPACE batchloop:: FILE batchloopTargets.cmake
        DESTINATION ${config_folder} COMPONENT dev)
configure_package_config_file(cmake/batchloopConfig.cmake.in batchloopConfig.cmake
                              INSTALL_DESTINATION ${config_folder})
write_basic_package_version_file(batchloopConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/batchloopConfig.cmake
              ${PROJECT_BINARY_DIR}/batchloopConfigVersion.cmake cmake/FindGrpcLibraries.cmake
        DESTINATION ${config_folder} COMPONENT dev)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The batchloop contributors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "simulator of HPC batch systems with the scheduler in the loop")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME batchloop)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The command, the server, and the bridges to other schedulers.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS
    slurmctld libslurm-dev gcc slurm-client slurmdbd mariadb-server-core mariadb-client-core
    oar-server libdbd-pg-perl postgresql)
list(JOIN CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS ", " CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS)
set(CPACK_DEBIAN_DEV_PACKAGE_NAME batchloop-dev)
set(CPACK_DEBIAN_DEV_DESCRIPTION
    "The C++ simulator, policies and client, for find_package(batchloop).")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS tzdata)  # for the time zone that a log names
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
    "batchloop (= ${PROJECT_VERSION})" libabsl-dev libfmt-dev libgrpc++-dev libmuparser-dev
    libprotobuf-dev libpugixml-dev libsimgrid-dev libssl-dev nlohmann-json3-dev pkg-config
    zlib1g-dev)
list(JOIN CPACK_DEBIAN_DEV_PACKAGE_DEPENDS ", " CPACK_DEBIAN_DEV_PACKAGE_DEPENDS)
include(CPack)
