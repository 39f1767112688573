#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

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

// For a scheduler whose protocol has no words for the nodes that suit a job. The simulation refuses
// a job on other nodes and says what they lack, and this adds what the user can do about it.
class PlacementAdvice {
 public:
  // `program` is Batsim or ElastiSim.
  explicit PlacementAdvice(std::string_view program) : program_(program) {}

  void Follow(const Event& event);
  void NotePlacement(JobIndex job, const NodeList& nodes);
  absl::Status AddTo(const absl::Status& status) const;

 private:
  std::string_view program_;
  std::map<JobIndex, std::shared_ptr<const Eligibility>> eligibilities_;  // of jobs that have one
  std::string advice_;
};

// The error for a run in which jobs remain, and neither the machine nor the scheduler will do
// anything.
absl::Status StalledError(const StepReply& reply);

}  // namespace batchloop
