#pragma once

#include <vector>

#include "simcore/model/simulation.h"
#include "simcore/scheduling/node_rooms.h"
#include "simcore/scheduling/power_manager.h"

namespace batchloop {

// The most that jobs add to the power of a machine that runs none, by what they hold.
class JobWatts {
 public:
  JobWatts(const SimulationInfo& info, const PowerOptions& options);

  // The most that the machine draws besides what its jobs add.
  double base() const { return base_; }
  // What it draws once it has been without a job for long.
  double at_rest() const { return at_rest_; }
  // What a job adds for each whole node, GPUs included, in the mean over the machine.
  double mean_per_node() const { return mean_per_node_; }
  // No job adds less for each of its nodes.
  double least_per_node() const { return least_per_node_; }

  // `shares` is empty for whole nodes, on each of which the job has `gpus`.
  double Of(const NodeList& nodes, const NodeShares& shares, uint32_t gpus) const;
  // A job may get any of the `eligible` nodes, so these two take the ones that draw most.
  double OnAny(const NodeSet& eligible, const Claim& claim, uint32_t count) const;
  uint32_t NodesWithin(const NodeSet& eligible, const Claim& claim, double watts) const;

 private:
  // The nodes that draw alike.
  struct Kind {
    NodeSet nodes;
    uint32_t cores = 1;
    uint32_t gpus = 0;
    double all_cores = 0;  // what they add together
    double each_gpu = 0;

    double Of(const Claim& claim) const;
  };

  // Calls `visit(watts of each, count)` for the kinds among `eligible`, the hungriest first.
  template <typename Visit>
  void ForEachKind(const NodeSet& eligible, const Claim& claim, Visit visit) const;

  std::vector<Kind> kinds_;
  double base_ = 0;
  double at_rest_ = 0;
  double mean_per_node_ = 0;
  double least_per_node_ = kNever;
};

}  // namespace batchloop
