#pragma once

#include <absl/container/btree_map.h>

#include "simcore/scheduling/cluster_view.h"
#include "simcore/scheduling/grid_options.h"

namespace batchloop {

// Keeps malleable jobs at their least size while electricity is dirty or dear, until each has lost
// the time that the parameter `shrink` allows. docs/energy.md has the rules.
class Shrinking {
 public:
  Shrinking(const GridOptions& options, const SimulationInfo& info, const JobWatts& watts);

  // A pass of the policy lies between these two.
  void Restore(const StepReply& reply, ClusterView& view);
  void Shrink(ClusterView& view);

  bool has_shrunk_any() const { return has_shrunk_any_; }

 private:
  struct Spell {
    double until = 0;
    uint32_t size_before = 0;
  };

  // The hours from now on that are dirtier than the day ahead.
  struct Stretch {
    double end = -kNever;  // no later than now if this hour is not dirty
    double usual = 0;      // the mean of that day
    double known_until = -kNever;
  };

  void Survey(const ClusterView& view);
  void ShrinkIfItSaves(JobIndex index, ClusterView& view);

  GridOptions options_;
  uint64_t num_jobs_;
  double resting_nodes_;  // So many busy nodes add as much as the machine draws at rest.
  Stretch dirty_;
  absl::btree_map<JobIndex, double> seconds_left_;  // that each live malleable job may still lose
  absl::btree_map<JobIndex, Spell> spells_;
  double asked_ = -kNever;
  bool has_shrunk_any_ = false;
};

}  // namespace batchloop
