#pragma once

#include <memory>
#include <span>

#include "simcore/batch/call_clock.h"
#include "simcore/batch/delayed_decisions.h"
#include "simcore/batch/job_lifecycle.h"
#include "simcore/model/pause.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// Steps virtual time from one decision point to the next. Its methods are as in LocalSimulation. A
// copy is an independent simulation, if the engine can be cloned.
class BatchSystem {
 public:
  // `jobs` are a part of the scenario's, which have passed CheckWorkload. The engine is new.
  BatchSystem(const std::shared_ptr<const Scenario>& scenario, std::span<const Job> jobs,
              std::shared_ptr<const Machine> machine, std::unique_ptr<Engine> engine, uint64_t seed,
              JobMaker make_job);

  absl::Status Begin(std::span<const Decision> decisions, double until);
  absl::StatusOr<bool> Continue(const Pause& pause, StepReply& reply);
  SimulationState GetState() const;
  double Utilization() const { return jobs_.Utilization(); }

  const History& history() const { return jobs_.history(); }
  RankRecord& rank_record() { return jobs_.rank_record(); }
  double now() const { return jobs_.now(); }

 private:
  // Why a step ends.
  enum class Cause : uint8_t { kNone, kEvent, kTick, kMissedCall, kLimit, kNothingLeft, kPause };

  struct OpenStep {
    double limit = kNever;
    bool outlasts_jobs = false;  // it has begun after the last end, with a time to run to
    bool decided = false;
    double passed = 0;             // the last instant at which it could have paused
    double delayed_from = kNever;  // on the input's clock, if the scheduler takes time
    DelayedDecisions delayed;
  };

  double ToClock(double input_time) const;
  void Apply(const Decision& decision);
  void ApplyAll(std::span<const Decision> decisions, Verdict& verdict);
  bool PausesHere(const Pause& pause);
  Cause RunWhileDeciding(const Pause& pause);
  Cause RunToEvent(const Pause& pause);
  void Deliver(Cause cause, StepReply& reply);
  Cause CauseNow();
  bool Idle();
  RunStatus StatusAfter(Cause cause, bool decided);
  double NextEventTime();

  JobLifecycle jobs_;
  CallClock clock_;
  JobMaker make_job_;
  OpenStep step_;
  NodeSet told_gone_;  // the nodes that replies have given as gone
  RunStatus status_ = RunStatus::kRunning;
  bool missed_call_ = false;     // an event came too soon after the last call
  bool last_tick_idle_ = false;  // the last reply was periodic, with nothing else to come
};

}  // namespace batchloop
