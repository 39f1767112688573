#include "simcore/model/share.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace batchloop {

NodeShare LargestOf(const NodeShares& shares) {
  NodeShare largest;
  for (const auto& [nodes, share] : shares) {
    largest = {std::max(largest.cores, share.cores), std::max(largest.gpus, share.gpus),
               std::max(largest.memory, share.memory)};
  }
  return largest;
}

std::string DescribeMemory(uint64_t bytes) {
  const char* unit = " bytes";
  for (const char* larger : {"K", "M", "G", "T"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = larger;
  }
  return fmt::format("{}{}", bytes, unit);
}

std::string Describe(const NodeShare& share) {
  std::vector<std::string> parts;
  for (const auto& [count, noun] : {std::pair{share.cores, "core"}, {share.gpus, "GPU"}}) {
    if (count > 0) parts.push_back(fmt::format("{} {}{}", count, noun, count > 1 ? "s" : ""));
  }
  if (share.memory > 0) parts.push_back(DescribeMemory(share.memory) + " of memory");
  if (parts.size() < 2) return parts.empty() ? "nothing" : parts.front();
  return fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), parts.back());
}

}  // namespace batchloop
