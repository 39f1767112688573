#include "simcore/batch/timeline.h"

#include <algorithm>

#include "simcore/batch/job_lifecycle.h"
#include "simcore/batch/stops.h"

namespace batchloop {

namespace {

inline double NextSubmission(const BatchState& state) {
  return state.arrivals.NextTime() - state.origin();
}

inline double NextTimer(const BatchState& state) {
  const Timers& timers = state.runtime.timers;
  return timers.empty() ? kNever : timers.begin()->time;
}

inline double NextCancellation(const BatchState& state) {
  return state.cancellations.empty() ? kNever : state.cancellations.begin()->first;
}

// Whether its work is under way.
bool IsAtWork(const BatchState& state, JobIndex job) {
  return state.jobs.StateOf(job) == JobState::kRunning && state.jobs.AttemptOf(job).execution;
}

void HandleCompletions(BatchState& state) {
  for (const Completion& completion : state.completions) {
    const JobIndex job = completion.waiter.job;
    if (state.jobs.StateOf(job) != JobState::kRunning) continue;  // An earlier one has failed it.
    if (completion.failed) {
      EndJob(state, job, JobOutcome::kFailed);
    } else {
      state.jobs.AttemptOf(job).execution->OnCompletion(state.Context(), completion.waiter);
      FollowExecution(state, job);
    }
  }
  state.completions.clear();
}

// Called once time has passed, so a change that was undone within one instant leaves no record.
void NoteOfflineNodes(BatchState& state, double since) {
  const MachineState& machine = state.resources.machine_state();
  if (state.recorder.HasNotedOffline(machine.version())) return;
  state.recorder.NoteOffline(
      since, machine.version(),
      {machine.outages().down(), machine.outages().drained(), machine.power().not_computing()});
}

void HandleNextTimer(BatchState& state) {
  Timers& timers = state.runtime.timers;
  const Timer timer = *timers.begin();
  timers.erase(timers.begin());
  if (timer.cohort == Timer::kJobEnd) return HandleEndTimer(state, timer.job);
  state.jobs.AttemptOf(timer.job).execution->OnTimer(state.Context(), timer.cohort);
  FollowExecution(state, timer.job);
}

}  // namespace

double NextDue(const BatchState& state) {
  return std::min({NextSubmission(state), NextTimer(state), NextCancellation(state),
                   state.resources.NextDue()});
}

bool AdvanceClock(BatchState& state, double limit, Engine::PeriodObserver observer) {
  // An idle machine does not fail, or a job that needs all of it might wait for ever.
  if (state.jobs.running() > 0)
    limit = std::min(limit, state.resources.machine_state().outages().NextRandomFailure());
  Runtime& runtime = state.runtime;
  const double before = state.now();
  const absl::StatusOr<double> reached =
      runtime.engine->Advance(limit, observer, state.completions);
  if (!reached.ok()) {
    runtime.fault.Update(reached.status());
    return false;
  }
  if (*reached == kNever) return false;
  if (*reached > before) {
    runtime.instant_is_fresh = true;
    runtime.operations = 0;
    NoteOfflineNodes(state, before);
    state.recorder.TimePassed(before, *reached, state.resources.CountNodesInUse());
  }
  return true;
}

// The order matters: a job that is done at the instant of an outage is not hit by it, and a start
// takes nodes only once all else has happened.
void HandleDue(BatchState& state) {
  if (!state.completions.empty()) HandleCompletions(state);
  Engine& engine = *state.runtime.engine;
  const double now = state.now();
  while (state.runtime.fault.ok()) {
    if (!state.to_follow.empty()) {
      const JobIndex job = state.to_follow.back();
      state.to_follow.pop_back();
      // A step that has paused at once leaves the next one free to kill, requeue or suspend the
      // job.
      if (IsAtWork(state, job)) FollowExecution(state, job);
    } else if (engine.CompleteMemoryAccesses(state.completions)) {
      HandleCompletions(state);
    } else if (NextTimer(state) <= now) {
      HandleNextTimer(state);
    } else if (NextCancellation(state) <= now) {
      EndJob(state, state.cancellations.begin()->second, JobOutcome::kKilled);
    } else if (state.resources.FinishDueRewiring(now)) {
      state.promise_may_be_clear = true;
    } else if (state.resources.ChangeDueNodes(engine, state.outbox)) {
      EvictFromDownNodes(state);
      state.promise_may_be_clear = true;
    } else if (state.promise_may_be_clear) {
      KeepClearPromises(state);
    } else {
      break;
    }
  }
  state.resources.EndDueReservations(now, state.outbox);
  // The two clocks round differently, and a job that was added for now is due on the input's.
  while (NextSubmission(state) <= now || state.arrivals.NextAddedTime() <= state.input_time())
    SubmitNextJob(state);
}

}  // namespace batchloop
