# It lies beside the command's other helpers, where the Python package looks for it. It uses only
# Python's stable interface, so one file serves every version from 3.11 on.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(native_module MODULE ${sources})
compile_as_one(native_module)
target_compile_definitions(native_module PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(native_module PRIVATE batchloop_embedded Python::Module)
target_link_options(native_module PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(native_module PROPERTIES
  PREFIX "" OUTPUT_NAME batchloop_native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${helpers})
add_dependencies(batchloop native_module)
