// Slurm gets all its memory from calloc(), mostly in small blocks that it soon frees. The C
// library's calloc() passes over the cache of such blocks that its malloc() uses.

#include <cstddef>
#include <cstring>

#include "clients/bridges/slurm/preload/real.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): dlsym() needs calloc().
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_calloc(size_t count, size_t size);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
REPLACES void* calloc(size_t count, size_t size) noexcept {
  constexpr size_t kLargestCached = 1024;
  if (count > kLargestCached || size > kLargestCached || count * size > kLargestCached)
    return __libc_calloc(count, size);
  void* const block = __libc_malloc(count * size);
  return block != nullptr ? std::memset(block, 0, count * size) : nullptr;
}
