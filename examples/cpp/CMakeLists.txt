# A project of its own, which builds against an installed batchloop.
cmake_minimum_required(VERSION 3.25)
project(batchloop_examples LANGUAGES C CXX)

find_package(batchloop 0.1 REQUIRED)
add_executable(remote_policy remote_policy.cc)
target_link_libraries(remote_policy PRIVATE batchloop::client batchloop::policy)

add_executable(local_policy local_policy.cc)
target_link_libraries(local_policy PRIVATE batchloop::local batchloop::policy)
