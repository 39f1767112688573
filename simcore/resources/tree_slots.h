#pragma once

#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "simcore/machine/machine.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// Which jobs hold the aggregation trees of the switches.
class TreeSlots {
 public:
  explicit TreeSlots(const MachineInfo& machine);

  // Takes a slot on each switch of the smallest tree over `nodes`, unless the job has that already.
  // Returns the tree's height, or nothing if a switch has no slot.
  std::optional<uint32_t> Take(JobIndex job, const Machine& machine, const NodeList& nodes,
                               bool streaming);
  void Release(JobIndex job);

  const std::vector<FreeTrees>& free() const { return free_; }
  // Those that have changed since the last call.
  void MoveChangesTo(std::vector<FreeTrees>& changes);

 private:
  struct Tree {
    std::vector<uint32_t> switches;
    uint32_t height = 1;
  };

  static Tree TreeOver(const NodeSet& nodes, const MachineInfo& machine);
  uint32_t& SlotsOf(uint32_t index, bool streaming) {
    return streaming ? free_[index].streaming_trees : free_[index].trees;
  }

  std::vector<FreeTrees> free_;
  absl::btree_map<std::pair<JobIndex, bool>, Tree> held_;
  absl::btree_set<uint32_t> changed_;
};

}  // namespace batchloop
