#include "simcore/base/huge_pages.h"

#include <sys/mman.h>

#include <memory>

namespace batchloop {

void AskForHugePages(void* memory, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  // It is only a hint, so a refusal changes nothing.
  if (std::align(kHugePage, kHugePage, memory, bytes) != nullptr)
    madvise(memory, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

}  // namespace batchloop
