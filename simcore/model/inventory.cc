#include "simcore/model/inventory.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "simcore/base/limits.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

Inventory InventoryOf(const Topology& topology) {
  return {.kinds = {{.nodes = NodeSet(NodeRange{0, topology.nodes}),
                     .cores = topology.cores,
                     .flops = topology.flops,
                     .memory = topology.memory,
                     .gpus = topology.gpus}}};
}

absl::Status CheckNodeMemory(double bytes) {
  constexpr uint64_t kLeast = uint64_t{1} << 20;
  if (bytes >= kLeast && bytes <= limits::kMemory) return absl::OkStatus();
  return BadInput("expected a size from {} to {}, such as 256G, found {} bytes",
                  DescribeMemory(kLeast), DescribeMemory(limits::kMemory), bytes);
}

absl::StatusOr<uint64_t> ParseNodeMemory(std::string_view text) {
  ASSIGN_OR_RETURN(const double bytes, ParseSize(text));
  RETURN_IF_ERROR(CheckNodeMemory(bytes));
  return static_cast<uint64_t>(bytes);
}

std::vector<std::string> SplitNames(std::string_view list) {
  std::vector<std::string> names = absl::StrSplit(absl::string_view(list.data(), list.size()),
                                                  absl::ByAnyChar(",; \t"), absl::SkipEmpty());
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

uint32_t CoresOfFlatNode(const MachineOptions& options) {
  if (options.cores > 0) return options.cores;
  return options.allocate == Allocate::kShares ? std::max(1U, options.gpus) : 1;
}

}  // namespace batchloop
