#pragma once

#include <absl/status/statusor.h>

#include <deque>
#include <optional>
#include <vector>

#include "simcore/model/decisions.h"
#include "simcore/model/machine_info.h"

namespace batchloop {

struct PowerOptions {
  std::optional<double> idle_seconds;  // A node that has been idle so long is put to sleep.
  std::optional<double> cap_watts;
  std::optional<uint32_t> state;  // The power state in which nodes compute.
};

// These two are for a group that has power states. The second leaves out its GPUs.
uint32_t WorkingState(const PowerOptions& options, const NodeGroup& group);
double HighestIdleWatts(const PowerOptions& options, const NodeGroup& group);

// Idle shutdown and the parameter `power-cap`. A policy sees neither: a node that sleeps counts as
// free and is woken when it is given out, and one that the cap rules out is not there at all.
class PowerManager {
 public:
  // Whether the options suit the machine.
  static absl::Status Check(const PowerOptions& options, const MachineInfo& machine);

  PowerManager(const PowerOptions& options, const MachineInfo& machine,
               std::vector<Decision>& decisions);

  // The most nodes, the lowest first, that can all be at full load under the cap.
  const NodeSet& allowed() const { return allowed_; }
  const NodeSet& asleep() const { return asleep_; }
  // The nodes that have been asked to wake, and do not compute yet.
  const NodeSet& waking() const { return waking_; }
  bool shuts_down() const { return options_.idle_seconds.has_value(); }

  // Wakes those of `nodes` that are asleep.
  void Wake(const NodeSet& nodes, std::vector<Decision>& decisions);
  // Decides a state that the policy has chosen. Returns those of `nodes` that sleep in it.
  NodeSet SetState(const NodeSet& nodes, uint32_t state, std::vector<Decision>& decisions);
  void OnPowerChanged(const PowerChanged& change) { waking_.Remove(change.nodes); }
  // Call it after each pass of the policy, with the nodes that no job holds or is promised.
  void ShutDownIdle(double now, const NodeSet& idle, std::vector<Decision>& decisions);

 private:
  PowerOptions options_;
  std::vector<NodeGroup> groups_;
  NodeSet allowed_;
  NodeSet asleep_;
  NodeSet waking_;
  std::deque<std::pair<double, NodeSet>> timeouts_;  // When each set of idle nodes is to sleep.
  NodeSet timed_;    // The idle nodes that are awake, and have been given a timeout.
  NodeSet overdue_;  // Cores past their timeout, which stay awake until their whole host is idle.
};

}  // namespace batchloop
