#pragma once

#include <vector>

#include "simcore/base/random.h"
#include "simcore/model/machine_info.h"

namespace batchloop {

enum class PlacementRule : uint8_t { kLowest, kContiguous, kFewestSwitches, kRandom };

// Which of the free nodes a job gets. It never decides whether the job starts.
class NodeChoice {
 public:
  NodeChoice(PlacementRule rule, const MachineInfo& machine, uint64_t seed);

  // `count` of the candidates, or all if there are fewer.
  NodeList Choose(const NodeSet& candidates, uint32_t count);

 private:
  NodeList Scattered(const NodeSet& candidates, uint32_t count);

  PlacementRule rule_;
  std::vector<NodeSet> switches_;
  Random random_;
};

}  // namespace batchloop
