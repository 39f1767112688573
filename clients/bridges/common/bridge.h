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

  // Empties `decisions`.
  absl::Status Step(std::vector<Decision>& decisions, double until, StepReply& reply) const;
};

// For a scheduler that knows only rigid jobs.
uint32_t RigidSizeOf(const JobRequest& request);

// For a run in which jobs remain, and neither the machine nor the scheduler will do anything.
absl::Status StalledError(const StepReply& reply);

}  // namespace batchloop
