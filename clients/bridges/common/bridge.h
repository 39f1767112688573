#pragma once

#include <functional>
#include <span>
#include <string>

#include "simcore/machine/machine.h"
#include "simcore/model/scenario.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// What a bridge to another program's scheduler works with. It steers through `simulation` alone,
// which may be on a server. The inputs serve to describe the site to that program.
struct BridgeContext {
  Simulation& simulation;
  const Machine& machine;
  const Settings& settings;
  std::span<const Job> jobs;
  const Limits& limits;
  std::function<void(const StepReply&)> show_progress;
  // Fails once the user has pressed Ctrl-C. Every wait calls it.
  std::function<absl::Status()> check_interrupt;
  std::function<void(const std::string&)> note;
  std::function<void(const std::string&)> warn;

  // Steps the simulation, empties `decisions`, shows the progress and checks for Ctrl-C.
  absl::Status Step(std::vector<Decision>& decisions, double until, StepReply& reply) const;
};

// The size to show a scheduler that knows only rigid jobs: the preferred one, or else the minimum.
uint32_t RigidSizeOf(const JobRequest& request);

// Adds what the user can do, if a scheduler whose protocol has no words for a job's needs has put a
// job on nodes that do not suit it. `program` is Batsim or ElastiSim.
absl::Status WithAdviceOnUnsuitableNodes(const absl::Status& status, std::string_view program);

// The error for a run in which jobs remain, and neither the machine nor the scheduler will do
// anything.
absl::Status StalledError(const StepReply& reply);

}  // namespace batchloop
