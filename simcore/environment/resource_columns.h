#pragma once

#include <array>
#include <vector>

#include "simcore/model/simulation.h"
#include "simcore/scheduling/cluster_mirror.h"

namespace batchloop {

// The cores, GPUs and memory in an observation, each as a part of what the machine has.
class ResourceColumns {
 public:
  using Parts = std::array<float, 3>;

  // Whether the scenario's observations have these columns.
  static bool AreFor(const SimulationInfo& info);

  explicit ResourceColumns(const MachineInfo& machine);

  // What no job is promised on the nodes in service.
  Parts Free(const ClusterMirror& view) const;
  // What a waiting job takes at its least size, or what a running one holds.
  Parts TakenBy(JobIndex job, const ClusterMirror& view) const;

 private:
  struct Sum {
    double cores = 0;
    double gpus = 0;
    double memory = 0;

    void Add(uint32_t nodes, const NodeShare& each);
  };

  Parts PartsOf(const Sum& sum) const;

  // Equal nodes, and what each has. Memory that the machine does not state counts as none.
  std::vector<std::pair<NodeSet, NodeShare>> groups_;
  Sum total_;
  uint32_t num_nodes_;
};

}  // namespace batchloop
