#pragma once

#include <memory>
#include <span>

#include "simcore/batch/batch_state.h"
#include "simcore/batch/call_clock.h"
#include "simcore/batch/delayed_decisions.h"
#include "simcore/batch/energy_meter.h"
#include "simcore/batch/sampler.h"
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
              const Recording& recording, JobMaker make_job);

  absl::Status Begin(std::span<const Decision> decisions, double until);
  absl::StatusOr<bool> Continue(const Pause& pause, StepReply& reply);
  SimulationState GetState() const;
  absl::StatusOr<WaitReason> WhyWaiting(JobIndex job) const;
  double Utilization() const { return state_.recorder.Utilization(state_.machine->num_nodes()); }

  const History& history() const { return state_.recorder.history(); }
  // As RankRecord::DivertTo.
  void DivertRankStepsTo(RankRecord::Reader reader) {
    state_.recorder.DivertRankStepsTo(std::move(reader));
  }
  double now() const { return state_.now(); }

 private:
  // Why a step ends.
  enum class Cause : uint8_t { kNone, kEvent, kTick, kMissedCall, kLimit, kNothingLeft, kPause };

  struct OpenStep {
    double limit = kNever;  // the time that it is to run to
    // If true, it has begun after the last job's end, and still runs to its limit.
    bool outlasts_jobs = false;
    bool decided = false;  // It has a decision other than TakeTime.
    double passed = 0;     // the last instant at which it could have paused
    // If the scheduler takes time: when it began to, on the input's clock.
    double delayed_from = kNever;
    DelayedDecisions delayed;
  };

  void ApplyAll(std::span<const Decision> decisions, Verdict& verdict);
  void Meter(double end);
  // As AdvanceClock, with the meters looking on.
  bool Advance(double limit);
  bool PausesHere(const Pause& pause);
  Cause RunWhileDeciding(const Pause& pause);
  Cause RunToEvent(const Pause& pause);
  void Deliver(Cause cause, StepReply& reply);
  Cause CauseNow();
  bool OnlyOutagesRepeat();
  bool Idle();
  RunStatus StatusAfter(Cause cause, bool decided);
  double NextEventTime();

  BatchState state_;
  EnergyMeter meter_;
  Sampler sampler_;
  CallClock calls_;
  JobMaker make_job_;
  OpenStep step_;
  NodeSet told_gone_;  // the nodes that replies have given as gone
  RunStatus status_ = RunStatus::kRunning;
  bool missed_call_ = false;     // an event came too soon after the last call
  bool last_tick_idle_ = false;  // the last reply was periodic, with nothing else to come
  double idle_since_ = kNever;   // From then on, no job has run and none is to come.
};

}  // namespace batchloop
