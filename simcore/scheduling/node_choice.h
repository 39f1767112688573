#pragma once

#include <vector>

#include "simcore/base/random.h"
#include "simcore/model/machine_info.h"
#include "simcore/scheduling/node_rooms.h"

namespace batchloop {

enum class PlacementRule : uint8_t {
  kLowest,
  kContiguous,
  kFewestSwitches,
  kRandom,
  kBestFit,
  kLeastFragmenting
};

// Which of the free nodes a job gets. It never decides whether the job starts.
class NodeChoice {
 public:
  NodeChoice(PlacementRule rule, const MachineInfo& machine, uint64_t seed);

  bool takes_lowest() const { return rule_ == PlacementRule::kLowest; }

  // `count` of the candidates, or all if there are fewer. Only a claim of a share needs `rooms`.
  NodeList Choose(const NodeSet& candidates, uint32_t count, const Claim& claim,
                  const NodeRooms& rooms);

 private:
  NodeList Scattered(const NodeSet& candidates, uint32_t count);
  NodeList Smallest(const NodeSet& candidates, uint32_t count) const;

  PlacementRule rule_;
  std::vector<NodeSet> switches_;
  std::vector<NodeSet> sizes_;  // The nodes of equal capacity, the smallest first.
  Random random_;
};

}  // namespace batchloop
