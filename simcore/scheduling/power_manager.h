#pragma once

#include <absl/status/statusor.h>

#include <deque>
#include <optional>
#include <vector>

#include "simcore/model/decisions.h"
#include "simcore/model/machine_info.h"

namespace batchloop {

struct PowerOptions {
  std::optional<double> idle_seconds;  // then a node is put to sleep
  std::optional<double> cap_watts;
  std::optional<uint32_t> state;  // to compute in
};

// Idle shutdown and the power cap. A policy sees neither: a node that sleeps counts as free and is
// woken when it is given out, and one that the cap rules out is not there at all.
class PowerManager {
 public:
  // Whether the options suit the machine.
  static absl::Status Check(const PowerOptions& options, const MachineInfo& machine);

  PowerManager(const PowerOptions& options, const MachineInfo& machine,
               std::vector<Decision>& decisions);

  // The most nodes, the lowest first, that can all be at full load under the cap.
  const NodeSet& allowed() const { return allowed_; }
  const NodeSet& asleep() const { return asleep_; }
  bool shuts_down() const { return options_.idle_seconds.has_value(); }

  void Wake(const NodeSet& nodes, std::vector<Decision>& decisions);
  // After each pass of the policy.
  void ShutDownIdle(double now, const NodeSet& idle, std::vector<Decision>& decisions);

 private:
  PowerOptions options_;
  std::vector<NodeGroup> groups_;
  NodeSet allowed_;
  NodeSet asleep_;
  std::deque<std::pair<double, NodeSet>> timeouts_;  // of idle nodes that are awake
  NodeSet timed_;                                    // all of those
  NodeSet overdue_;                                  // cores that wait for the rest of their host
};

}  // namespace batchloop
