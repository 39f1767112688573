#include "simcore/batch/decision_effects.h"

#include <optional>
#include <utility>

#include "simcore/batch/job_lifecycle.h"

namespace batchloop {

namespace {

// One method for each kind of decision, so that a new kind without one fails to build.
class Effects {
 public:
  Effects(BatchState& state, CallClock& calls) : state_(state), calls_(calls) {}

  void operator()(const StartJob& start) { PromiseStart(state_, start); }
  void operator()(const ResizeJob& resize) { Resize(resize); }
  void operator()(const AnswerRequest& answer) {
    if (!answer.nodes.empty()) Resize(answer);
  }
  void operator()(const KillJob& kill) { EndJob(state_, kill.job, JobOutcome::kKilled); }
  void operator()(const RejectJob& reject) { EndJob(state_, reject.job, JobOutcome::kRejected); }
  void operator()(const RequeueJob& requeue) { RequeueAttempt(state_, requeue.job); }
  void operator()(const SuspendJob& suspend) { SuspendAttempt(state_, suspend.job); }
  void operator()(const ResumeJob& resume) { PromiseResumption(state_, resume); }

  void operator()(const MakeReservation& make) {
    state_.resources.Reserve(make.reservation);
    state_.recorder.Reserved(state_.now(), make.reservation);
    state_.jobs.ForEachAttempt([&](const Attempt& attempt) {
      if (make.reservation.IsOwnedBy(attempt.spec->request))
        state_.resources.NoteEarlierPromise(*attempt.spec, attempt.promised());
    });
  }
  void operator()(const CancelReservation& cancel) {
    state_.resources.CancelReservation(cancel.name);
    state_.recorder.CancelledReservation(state_.now(), cancel.name);
  }

  void operator()(const SetArguments& set) {
    BatchJob& record = state_.jobs[set.job];
    Named<double> arguments = record.arguments();
    Override(arguments, set.arguments);
    record.set_arguments = std::make_shared<const Named<double>>(arguments);
    if (Execution* execution = ExecutionOf(set.job))
      execution->SetArguments(state_.Context(), arguments);
  }

  void operator()(const ThrottleJob& to) {
    state_.jobs[to.job].bandwidth_share = to.share;
    PassOnThrottle(to.job);
  }
  void operator()(const ThrottleLinks& to) {
    state_.link_shares[to.links] = to.share;
    for (const JobIndex job : state_.jobs.Active()) PassOnThrottle(job);
  }

  void operator()(const SetPowerState& to) {
    state_.resources.SetPowerState(NodeSet(to.nodes), to.state, *state_.runtime.engine);
  }

  void operator()(const WakeAt& wake) { calls_.WakeAt(state_.ToClock(wake.time)); }
  void operator()(const Subscribe& subscribe) {
    calls_.Subscribe(subscribe.subscriptions, state_.now());
    const bool watched = subscribe.subscriptions.scheduling_points;
    if (std::exchange(state_.runtime.points_watched, watched) || !watched) return;
    // Jobs may be skipping over points that the scheduler now wants to hear of.
    for (const JobIndex job : state_.jobs.Active()) {
      if (Execution* execution = ExecutionOf(job)) execution->StopAtNextPoint(state_.Context());
    }
  }

  // The check has read the job, and DelayedDecisions lets the time pass.
  void operator()(const SubmitJob& /*submit*/) {}
  void operator()(const TakeTime& /*delay*/) {}

 private:
  template <typename Kind>
  void Resize(const Kind& to) {
    const uint32_t usual_gpus = state_.jobs.AttemptOf(to.job).promised().gpus_per_node;
    PromiseResize(state_, to.job, AllocationOf(to, usual_gpus));
  }

  // Null unless the job's work is under way.
  Execution* ExecutionOf(JobIndex job) {
    if (!state_.jobs.HasAttempt(job)) return nullptr;
    ClonePtr<Execution>& execution = state_.jobs.AttemptOf(job).execution;
    return execution ? &*execution : nullptr;
  }

  void PassOnThrottle(JobIndex job) {
    if (Execution* execution = ExecutionOf(job))
      execution->SetThrottle(state_.Context(), state_.ThrottleOf(job));
  }

  BatchState& state_;
  CallClock& calls_;
};

// The job that the decision promises nodes to, if any.
std::optional<JobIndex> PromiseeOf(const Decision& decision) {
  return std::visit(
      [](const auto& kind) -> std::optional<JobIndex> {
        if constexpr (requires {
                        kind.job;
                        kind.nodes;
                      }) {
          if (!kind.nodes.empty() || std::is_same_v<decltype(kind), const ResumeJob&>)
            return kind.job;
        }
        return std::nullopt;
      },
      decision);
}

}  // namespace

void ApplyDecisions(BatchState& state, CallClock& calls, std::span<const Decision> decisions,
                    std::vector<Job> submitted) {
  Effects effects(state, calls);
  bool any_promise = false;
  for (const Decision& decision : decisions) {
    std::visit(effects, decision);
    any_promise |= PromiseeOf(decision).has_value();
  }
  for (Job& job : submitted) AddJob(state, std::move(job));
  state.runtime.instant_is_fresh = false;
  state.runtime.operations = 0;
  if (any_promise || state.promise_may_be_clear) KeepClearPromises(state);
  if (!any_promise) return;

  // A promise that could not be kept at once now reserves its nodes.
  for (const Decision& decision : decisions) {
    const std::optional<JobIndex> job = PromiseeOf(decision);
    if (!job || !state.jobs.HasAttempt(*job)) continue;
    Attempt& attempt = state.jobs.AttemptOf(*job);
    attempt.start_has_waited = state.jobs.StateOf(*job) == JobState::kStarting;
    state.recorder.Promised(state.now(), attempt.log, NodesInUse(attempt.held),
                            NodesInUse(attempt.promised()));
  }
}

}  // namespace batchloop
