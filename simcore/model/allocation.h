#pragma once

#include <cstdint>

#include "simcore/model/node_set.h"
#include "simcore/model/share.h"
#include "simcore/model/topology.h"

namespace batchloop {

// The part of the machine that one job has, or is to get.
struct Allocation {
  NodeList nodes;  // in the order of the job's ranks
  uint32_t gpus_per_node = 0;
  LinkLayout links;   // the global links that it owns on a reconfigurable dragonfly
  NodeShares shares;  // empty if it has whole nodes

  uint32_t size() const { return static_cast<uint32_t>(nodes.size()); }
  bool operator==(const Allocation&) const = default;
};

}  // namespace batchloop
