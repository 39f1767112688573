# Included by SimGrid's own project, to shorten its build. Its files spend most of their time on the
# same few headers, and on debugging information that the wheel would not keep.
cmake_language(DEFER CALL target_compile_options simgrid PRIVATE -O2 -fno-unroll-loops -g0)
cmake_language(DEFER CALL target_precompile_headers simgrid PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:<simgrid/s4u.hpp$<ANGLE-R>>"
  "$<$<COMPILE_LANGUAGE:CXX>:<boost/algorithm/string.hpp$<ANGLE-R>>"
  "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_SOURCE_DIR}/src/kernel/EngineImpl.hpp>")
# It defines a macro before it includes those headers.
set_source_files_properties(src/xbt/xbt_misc.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
# With minimal-bindings, SimGrid uses <stacktrace> here and forgets to ask for its C++ standard.
set_source_files_properties(src/xbt/backtrace.cpp PROPERTIES
  COMPILE_OPTIONS -std=gnu++23 SKIP_PRECOMPILE_HEADERS ON)
