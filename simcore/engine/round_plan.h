#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/engine/engine.h"

namespace batchloop {

// Equal rounds that follow each other, as one with `round.repeats`. The figures are of a single
// one.
struct PlannedRound {
  Round round;
  double latency = 0;
  double global_bytes = 0;
  // Set if it moves so little that sharing makes no difference.
  std::optional<double> seconds;
};

struct CollectivePlan {
  double overhead = 0;     // seconds, besides the rounds
  bool offloaded = false;  // then the ranks of its round count in the order of the nodes' ids
  std::vector<PlannedRound> rounds;
};

// The same for both engines. `take_tree` is as in CompileOptions.
absl::StatusOr<CollectivePlan> PlanCollective(
    const Machine& machine, const std::shared_ptr<const Placement>& placement, TeamId team,
    const Collective& collective,
    absl::FunctionRef<std::optional<uint32_t>(bool streaming)> take_tree);

struct MessagePlan {
  TrafficFigures figures;
  std::optional<double> seconds;  // as for a round
};

absl::StatusOr<MessagePlan> PlanMessages(const Machine& machine,
                                         const std::shared_ptr<const Placement>& placement,
                                         const MessageWork& work);

}  // namespace batchloop
