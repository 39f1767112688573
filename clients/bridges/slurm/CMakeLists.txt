# What is preloaded into Slurm's programs. It replaces only functions of the C library and one of
# Slurm's, so it needs no Slurm to build, and serves every version.
add_library(slurm_clock MODULE preload/memory.cc preload/turns.cc preload/waits.cc)
add_library(slurm_site MODULE preload/rollup.cc preload/sockets.cc preload/users.cc)
foreach(helper slurm_clock slurm_site)
  # Slurm's programs are not built with the sanitizers, and fortified headers define poll().
  target_compile_options(${helper} PRIVATE -fno-sanitize=all -fvisibility=hidden -U_FORTIFY_SOURCE)
  # Nor need they find our C++ library.
  target_link_options(${helper} PRIVATE -fno-sanitize=all -static-libstdc++ LINKER:--exclude-libs,ALL)
  target_link_libraries(${helper} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${helper} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${helpers})
  add_dependencies(batchloop ${helper})
endforeach()

# What depends on Slurm's version goes with the command as source; see adapter_build.h.
foreach(file agent.c backfill.c changes.c changes.h database.c expansion.c gpu_types.c imports.c
             imports.h nodes.c slurm_versions.h usage.c)
  configure_file(adapter/${file} ${helpers}/slurm_adapter/${file} COPYONLY)
endforeach()
