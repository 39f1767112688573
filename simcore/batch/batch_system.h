#pragma once

#include <memory>
#include <span>

#include "simcore/batch/call_clock.h"
#include "simcore/batch/job_lifecycle.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// The time of the input from which a simulation of `workload` counts. It is a whole number, so that
// taking it off a submission time and adding it again is exact.
double OriginOf(const Workload& workload);

// Steps virtual time from one decision point to the next. Step and GetState are as in Simulation.
class BatchSystem {
 public:
  // The workload must have passed CheckWorkload, and the engine must be new.
  BatchSystem(const std::shared_ptr<const Scenario>& scenario,
              std::shared_ptr<const Machine> machine, std::unique_ptr<Engine> engine);

  absl::Status Step(std::span<const Decision> decisions, double until, StepReply& reply);
  SimulationState GetState() const;

  const History& history() const { return jobs_.history(); }
  double now() const { return jobs_.now(); }

 private:
  // Why a step ends.
  enum class Cause : uint8_t { kNone, kEvent, kTick, kMissedCall, kLimit, kNothingLeft };

  double ToClock(double input_time) const;
  void Apply(const Decision& decision);
  Cause RunUntil(double limit);
  Cause CauseNow();
  bool Idle();
  RunStatus StatusAfter(Cause cause, bool decided);
  double NextEventTime();

  JobLifecycle jobs_;
  CallClock clock_;
  RunStatus status_ = RunStatus::kRunning;
  bool missed_call_ = false;     // an event came too soon after the last call
  bool last_tick_idle_ = false;  // the last reply was periodic, with nothing else to come
};

}  // namespace batchloop
