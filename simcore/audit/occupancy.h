#pragma once

#include <array>
#include <span>
#include <vector>

#include "simcore/audit/audit.h"
#include "simcore/audit/resource_rows.h"

namespace batchloop {

// A job has `each` of all `nodes` from `start` up to, but without, `finish`. On whole nodes it
// also keeps others from the cores and GPUs that it does not use.
struct Occupation {
  const std::string* id = nullptr;
  double start = 0;
  double finish = 0;
  const NodeSet* nodes = nullptr;
  ResourceAmounts each;
  bool whole_nodes = false;
};

// How much of one resource the claims use. No node counts for more than it has.
struct MeasuredUse {
  const char* key = nullptr;  // in summary.json
  double capacity = 0;
  double seconds = 0;  // the amount in use, summed over time
  double variation =
      0;  // the sum of its changes, which tells how much an error in the times matters
};

// Of nodes, cores, memory and GPUs.
using MeasuredUses = std::array<MeasuredUse, 4>;

struct OccupancyRules {
  bool reports_excess = true;
  double memory_error = 0;  // relative
};

// Goes through the claims in the order of time, and adds a violation for each that takes a node
// past what it has. `hosts` have the ids from 0 on, each once.
MeasuredUses FollowOccupancy(std::span<const HostRows> hosts, std::span<const Occupation> claims,
                             const OccupancyRules& rules, Audit& audit);

}  // namespace batchloop
