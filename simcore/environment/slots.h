#pragma once

#include <span>
#include <vector>

#include "simcore/environment/options.h"
#include "simcore/environment/resource_columns.h"
#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

// The jobs that an agent sees at one moment, and what it may do with them.
class Slots {
 public:
  struct Slot {
    JobIndex job{};
    uint32_t least = 0;  // its minimum size
    uint32_t room = 0;   // the most nodes that it could have now
    double progress = 0;

    bool fits() const { return room >= least; }
  };
  struct Choice {
    JobIndex job{};
    uint32_t size = 0;  // 0 if the action is not allowed
  };

  // `options` must outlive it.
  Slots(const EnvironmentOptions& options, const MachineInfo& machine)
      : options_(&options), num_nodes_(machine.num_nodes), resources_(machine) {}

  // The jobs at a scheduling point, then the queue. Returns whether there is anything to choose.
  bool Fill(const ClusterView& view, std::span<const SchedulingPoint> stopped);
  void Clear() { slots_.clear(); }
  size_t size() const { return slots_.size(); }

  Choice ChoiceOf(uint32_t action, const ClusterView& view) const;
  // Write the rows of the filled slots, and their part of a mask.
  void WriteFeatures(const ClusterView& view, float* rows) const;
  void WriteMask(const ClusterView& view, char* mask) const;

 private:
  uint32_t SizeAt(const Slot& slot, uint32_t level, const ClusterView& view) const;

  const EnvironmentOptions* options_;
  uint32_t num_nodes_;
  ResourceColumns resources_;
  std::vector<Slot> slots_;
};

}  // namespace batchloop
