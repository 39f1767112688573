#pragma once

#include <dlfcn.h>

// The function that ours of the same name hides.
#define REAL(name)                                                             \
  ([] {                                                                        \
    static decltype(&::name) function = nullptr;                               \
    if (function == nullptr)                                                   \
      function = reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name)); \
    return function;                                                           \
  }())

// Only what is marked with this is visible outside a preloaded library.
#define REPLACES extern "C" __attribute__((visibility("default")))
