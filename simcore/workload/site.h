#pragma once

#include <algorithm>

#include "simcore/model/machine_info.h"

namespace batchloop {

// The little that shaping a workload needs to know of its machine.
struct Site {
  uint32_t nodes = 0;
  uint32_t cores = 1;           // of most nodes
  uint32_t gpus = 0;            // of those that have the most
  uint32_t nodes_per_host = 1;  // more where nodes are cores
};

inline Site SiteOf(const MachineInfo& machine) {
  const auto largest = std::max_element(
      machine.groups.begin(), machine.groups.end(),
      [](const NodeGroup& a, const NodeGroup& b) { return a.nodes.size() < b.nodes.size(); });
  Site site{machine.num_nodes, largest->cores};
  for (const NodeGroup& group : machine.groups) site.gpus = std::max(site.gpus, group.gpus);
  return site;
}

}  // namespace batchloop
