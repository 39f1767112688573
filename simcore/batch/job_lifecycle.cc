#include "simcore/batch/job_lifecycle.h"

#include <algorithm>
#include <utility>

#include "simcore/execution/storage_labels.h"
#include "simcore/model/instants.h"
#include "simcore/model/speed_table.h"
#include "simcore/resources/move_time.h"

namespace batchloop {

namespace {

double AllowedSeconds(const BatchState& state, const Attempt& attempt) {
  return attempt.spec->request.walltime + state.scenario->kill_grace_seconds -
         attempt.seconds_before_run;
}

void AnnounceQueued(BatchState& state, JobQueued event) {
  state.jobs[event.job].announced_at = state.now();
  state.Announce(event);
}

// When its user cancels the job, on the clock.
double CancellationOf(const BatchState& state, const Job& spec) {
  return spec.request.submit_time - state.origin() + spec.cancel_after;
}

Holder HolderOf(const Attempt& attempt) { return {attempt.job, *attempt.spec}; }

void SetEndTimer(BatchState& state, Attempt& attempt, double seconds) {
  attempt.end_timer = state.now() + seconds;
  if (attempt.end_timer != kNever) state.runtime.timers.insert({attempt.end_timer, attempt.job});
}

void ClearEndTimer(BatchState& state, Attempt& attempt) {
  if (attempt.end_timer != kNever)
    state.runtime.timers.erase({std::exchange(attempt.end_timer, kNever), attempt.job});
}

bool IsClear(const BatchState& state, const Attempt& attempt) {
  return state.resources.IsClear(HolderOf(attempt), attempt.held, attempt.promised());
}

NodeMoves TakePromised(BatchState& state, Attempt& attempt) {
  NodeMoves moves = state.resources.Take(HolderOf(attempt), attempt.held, attempt.pending.value());
  attempt.held = *std::move(attempt.pending);
  attempt.draw = {};
  attempt.reading.reset();
  attempt.pending.reset();
  return moves;
}

bool ResizeIfClear(BatchState& state, Attempt& attempt) {
  if (!attempt.pending || !IsClear(state, attempt)) return false;
  const HiddenTraits& traits = *attempt.spec->hidden;
  if (!attempt.resized_from && (traits.resize_cost > 0 || traits.resize_state > 0))
    attempt.resized_from = std::make_shared<const Allocation>(attempt.held);
  NodeMoves moves = TakePromised(state, attempt);
  state.recorder.Resized(state.now(), attempt.log, attempt.held, std::move(moves));
  attempt.changed_at = state.now();
  state.Announce(
      JobResized{attempt.job, attempt.held.nodes, attempt.held.gpus_per_node, attempt.held.shares});
  return true;
}

void BeginWork(BatchState& state, Attempt& attempt) {
  const JobIndex job = attempt.job;
  const BatchJob& record = state.jobs[job];
  Checkpoint from = record.checkpoint;
  from.seconds += attempt.seconds_before_run;
  attempt.execution = ClonePtr(MakeExecution({.index = job,
                                              .job = *attempt.spec,
                                              .arguments = record.arguments(),
                                              .checkpoint = from,
                                              .throttle = state.ThrottleOf(job),
                                              .seed = state.seed},
                                             *state.scenario));
  Execution& execution = *attempt.execution;
  attempt.walltime_end = state.now() + attempt.spec->request.walltime - attempt.seconds_before_run;
  SetEndTimer(state, attempt, std::min(AllowedSeconds(state, attempt), execution.PlannedSeconds()));
  execution.Begin(state.Context(), attempt.held);
  if (execution.state() != Execution::State::kRunning) state.to_follow.push_back(job);
}

void Interrupt(BatchState& state, Attempt& attempt) {
  // A job can be done as it begins, and a step that pauses at once leaves its end to the next.
  if (attempt.execution->state() != Execution::State::kDone)
    attempt.execution->Suspend(state.Context());
  attempt.suspension = ClonePtr(std::make_unique<Suspension>(
      Suspension{.execution = std::move(attempt.execution),
                 .seconds_left = attempt.end_timer - state.now(),
                 .walltime_left = attempt.walltime_end - state.now(),
                 .set_arguments = state.jobs[attempt.job].set_arguments}));
}

// It does no harm to a job that is not paying for a resize.
void StopPayingForResize(BatchState& state, Attempt& attempt) {
  if (attempt.resizing_since == kNever) return;
  state.recorder.LostToResize(attempt.job,
                              state.now() - std::exchange(attempt.resizing_since, kNever),
                              attempt.held.size());
}

void BeginAfterLaunch(BatchState& state, Attempt& attempt) {
  attempt.suspension = {};
  state.recorder.Began(state.now(), attempt.log, attempt.held);
  BeginWork(state, attempt);
  if (attempt.pending && attempt.execution->state() != Execution::State::kDone)
    attempt.execution->StopAtNextPoint(state.Context());
}

// The work of a job that was suspended goes on, and learns what has been decided in the meantime.
void GoOn(BatchState& state, Attempt& attempt) {
  if (!attempt.work()) return BeginAfterLaunch(state, attempt);
  ClonePtr<Suspension> suspension = std::move(attempt.suspension);
  attempt.execution = std::move(suspension->execution);
  attempt.walltime_end = state.now() + suspension->walltime_left;
  SetEndTimer(state, attempt, suspension->seconds_left);
  if (attempt.resizing_since == kNever) state.recorder.WentOn(state.now(), attempt.log);
  StopPayingForResize(state, attempt);
  state.to_follow.push_back(attempt.job);
  Execution& execution = *attempt.execution;
  if (execution.state() == Execution::State::kDone) return;
  const RunContext context = state.Context();
  execution.Unsuspend(context, attempt.held);
  if (execution.state() == Execution::State::kDone) return;
  const BatchJob& record = state.jobs[attempt.job];
  if (record.set_arguments != suspension->set_arguments)
    execution.SetArguments(context, record.arguments());
  execution.SetThrottle(context, state.ThrottleOf(attempt.job));
  if (attempt.pending) execution.StopAtNextPoint(context);
}

void Launch(BatchState& state, Attempt& attempt) {
  const double now = state.now();
  NodeMoves moves = TakePromised(state, attempt);
  if (attempt.start_has_waited) {
    attempt.changed_at = now;
    state.Announce(JobStarted{attempt.job});
  }
  if (!attempt.suspension) {
    const double delay = state.scenario->options.launch_delay;
    if (delay == 0) {
      state.recorder.Started(now, attempt.log, attempt.held, std::move(moves));
      return BeginWork(state, attempt);
    }
    state.recorder.Launched(now, attempt.log, attempt.held, std::move(moves));
    attempt.suspension = ClonePtr(std::make_unique<Suspension>());
    return SetEndTimer(state, attempt, delay);
  }
  state.recorder.Resumed(now, attempt.log, attempt.held, std::move(moves));
  if (attempt.suspension->seconds_to_move == 0) return GoOn(state, attempt);
  SetEndTimer(state, attempt, attempt.suspension->seconds_to_move);
}

// For a job that has been running since before the run. If an outage or the scheduler's first step
// has taken one of its nodes, it waits as any requeued job does, and this returns false.
bool TakeOver(BatchState& state, JobIndex job, const EarlierStart& earlier) {
  const MachineState& machine = state.resources.machine_state();
  const NodeSet nodes(earlier.nodes);
  if (machine.outages().down().Overlaps(nodes) || machine.power().not_computing().Overlaps(nodes)) {
    state.recorder.Requeued(state.now(), job);
    return false;
  }
  PromiseStart(state, {.job = job,
                       .nodes = earlier.nodes,
                       .gpus_per_node = earlier.gpus_per_node,
                       .shares = earlier.shares});
  state.jobs.LaunchWhere([job](const Attempt& attempt) { return attempt.job == job; },
                         [&](Attempt& attempt) {
                           attempt.seconds_before_run = state.input_time() - earlier.time;
                           NodeMoves moves = TakePromised(state, attempt);
                           state.recorder.TakenOver(state.now(), attempt.log, attempt.held,
                                                    std::move(moves), earlier.time);
                           BeginWork(state, attempt);
                         });
  state.jobs[job].announced_at = state.now();
  return true;
}

// Gives back all that the job holds or is promised. Its attempt still names it.
void Release(BatchState& state, Attempt& attempt) {
  state.promise_may_be_clear |=
      state.resources.Release(HolderOf(attempt), attempt.held, attempt.promised());
  state.recorder.Released(state.now(), attempt.log, NodesInUse(attempt.held));
}

// Stops the job's work and gives back all that it holds. The table must drop the attempt next.
void Vacate(BatchState& state, Attempt& attempt, bool is_done) {
  StopPayingForResize(state, attempt);
  ClearEndTimer(state, attempt);
  const bool is_cut_short = attempt.work() && !is_done;
  const double unsaved_seconds = is_cut_short ? attempt.work()->UnsavedSeconds(state.now()) : 0;
  if (attempt.is_launched())
    state.recorder.StoppedRunning(
        state.now(), attempt.log,
        attempt.work() ? attempt.work()->Abandon(state.Context()) : NetworkUse{});
  if (is_cut_short) state.recorder.CutShort(state.now(), attempt.job, unsaved_seconds);
  Release(state, attempt);
}

}  // namespace

void AddJob(BatchState& state, Job job) {
  job.request.submit_time = std::max(job.request.submit_time, state.input_time());
  state.dependencies.Expect(state.arrivals.Add(std::move(job)));
  state.recorder.ExpectOneMoreJob();
}

void SubmitNextJob(BatchState& state) {
  const std::shared_ptr<const Job> spec = state.arrivals.Take();
  if (!spec) return;
  const JobIndex job = state.jobs.Submit(*spec);
  state.recorder.Submitted(*spec);
  state.dependencies.Hold(job, state.jobs, state.arrivals);
  BatchJob& record = state.jobs[job];
  std::shared_ptr<const Eligibility> eligibility = state.eligibilities.Of(*spec);
  record.eligibility = eligibility.get();
  if (eligibility) state.recorder.FoundEligible(job, eligibility);
  JobSubmitted event{
      job, {spec, &spec->request}, record.unmet_dependencies > 0, std::move(eligibility)};
  if (spec->at_start == AtStart::kRunning && TakeOver(state, job, *spec->earlier_start))
    event.running = {spec, &*spec->earlier_start};
  state.Announce(std::move(event));
  if (spec->cancel_after == kNever) return;
  const double cancellation = CancellationOf(state, *spec);
  if (cancellation > state.now()) {
    state.cancellations.insert({cancellation, job});
  } else {
    record.announced_at = state.now();
    EndJob(state, job, JobOutcome::kKilled);
  }
}

void PromiseStart(BatchState& state, const StartJob& start) {
  Attempt& attempt = state.jobs.Start(start.job);
  const Job& spec = *attempt.spec;
  state.recorder.DecidedToStart(state.now(), attempt.log);
  attempt.pending = AllocationOf(start, spec.request.gpus_per_node.min);
  state.resources.Promise(HolderOf(attempt), attempt.held, attempt.held, *attempt.pending);
  if (!start.storage.empty() && spec.application)
    attempt.spec = &state.arrivals.Keep(WithStorage(spec, start.storage));
}

void PromiseResize(BatchState& state, JobIndex job, Allocation next) {
  Attempt& attempt = state.jobs.AttemptOf(job);
  state.resources.Promise(HolderOf(attempt), attempt.held, attempt.promised(), next);
  if (next == attempt.held) {
    attempt.pending.reset();
    return;
  }
  attempt.pending = std::move(next);
  if (attempt.execution) attempt.execution->StopAtNextPoint(state.Context());
}

void PromiseResumption(BatchState& state, const ResumeJob& resume) {
  state.jobs.Unsuspend(resume.job);
  Attempt& attempt = state.jobs.AttemptOf(resume.job);
  Suspension& suspension = *attempt.suspension;
  Allocation next = suspension.had;
  next.links = resume.links;
  if (!resume.nodes.empty()) next.nodes = resume.nodes;
  if (!resume.shares.empty()) {
    next.shares = resume.shares;
    next.gpus_per_node = LargestOf(next.shares).gpus;
  }
  // A restart that was cut short begins anew.
  if (const SpeedTable* table = SpeedTableOrNull(*attempt.spec); table != nullptr && attempt.work())
    suspension.seconds_to_move = std::max(suspension.seconds_to_move, table->restart_seconds);
  if (next.nodes != suspension.had.nodes || next.shares != suspension.had.shares) {
    suspension.seconds_to_move += SecondsToMove(*state.machine, attempt.held, next.nodes);
    state.recorder.LeftMemory(state.now(), attempt.log);
    Release(state, attempt);
    attempt.held = {};
  }
  state.resources.Promise(HolderOf(attempt), attempt.held, attempt.held, next);
  attempt.pending = std::move(next);
  attempt.start_has_waited = false;
}

void KeepClearPromises(BatchState& state) {
  state.promise_may_be_clear = false;
  // One job's shrink may be what another's growth waits for.
  for (bool resized = true; resized;) {
    resized = false;
    for (const JobIndex job : state.jobs.stopped())
      resized |= ResizeIfClear(state, state.jobs.AttemptOf(job));
  }
  state.jobs.LaunchWhere(
      [&state](const Attempt& attempt) {
        return IsClear(state, attempt) && state.resources.Rewire(attempt.job, state.now());
      },
      [&state](Attempt& attempt) { Launch(state, attempt); });
}

bool PayForResize(BatchState& state, Attempt& attempt) {
  const std::shared_ptr<const Allocation> before = std::move(attempt.resized_from);
  const Allocation& after = attempt.held;
  if (!before || attempt.execution->state() == Execution::State::kDone ||
      (before->nodes == after.nodes &&
       LargestOf(before->shares).cores == LargestOf(after.shares).cores &&
       before->gpus_per_node == after.gpus_per_node))
    return false;
  const HiddenTraits& traits = *attempt.spec->hidden;
  const Throttle throttle = state.ThrottleOf(attempt.job);
  const double seconds = traits.resize_cost + SecondsToShareOut(*state.machine, traits.resize_state,
                                                                before->nodes, after.nodes) /
                                                  (throttle.job * throttle.links[LinkClass::kHost]);
  if (seconds == 0) return false;
  Interrupt(state, attempt);
  ClearEndTimer(state, attempt);
  attempt.resizing_since = state.now();
  SetEndTimer(state, attempt, seconds);
  return true;
}

void SuspendAttempt(BatchState& state, JobIndex job) {
  Attempt& attempt = state.jobs.AttemptOf(job);
  StopPayingForResize(state, attempt);
  if (attempt.suspension) {
    attempt.suspension->seconds_to_move = attempt.end_timer - state.now();
  } else {
    Interrupt(state, attempt);
  }
  ClearEndTimer(state, attempt);
  Allocation kept = MemoryKeptOf(*state.machine, *attempt.spec, attempt.held);
  state.recorder.Suspended(state.now(), attempt.log, kept);
  Release(state, attempt);
  state.resources.KeepMemory(*attempt.spec, kept);
  attempt.pending.reset();
  attempt.suspension->had = std::exchange(attempt.held, std::move(kept));
  attempt.draw = {};
  attempt.reading.reset();
  state.jobs.Suspend(job);
}

void RequeueAttempt(BatchState& state, JobIndex job) {
  Attempt& attempt = state.jobs.AttemptOf(job);
  if (attempt.work()) {
    const Checkpoint saved = attempt.work()->SaveCheckpoint(state.now());
    if (saved != Checkpoint{}) state.jobs[job].checkpoint = saved;
  }
  Vacate(state, attempt, /*is_done=*/false);
  state.jobs.Requeue(job);
  state.recorder.Requeued(state.now(), job);
}

void EndJob(BatchState& state, JobIndex job, JobOutcome outcome) {
  if (state.jobs.StateOf(job) == JobState::kEnded) return;
  const BatchJob& record = state.jobs[job];
  const Job& spec = *record.spec;
  const bool is_done = outcome == JobOutcome::kCompleted;
  if (is_done) outcome = OutcomeOf(spec.ending);
  // Ends come first in a reply, but not before an event of the same job at the same instant.
  bool late = record.announced_at == state.now();
  NodeList nodes;
  if (state.jobs.HasAttempt(job)) {
    Attempt& attempt = state.jobs.AttemptOf(job);
    late |= attempt.changed_at == state.now();
    Vacate(state, attempt, is_done);
    nodes = std::move(attempt.held.nodes);
  }
  if (spec.cancel_after != kNever) state.cancellations.erase({CancellationOf(state, spec), job});
  if (record.unmet_dependencies > 0) state.recorder.LeftDependencies(state.now(), job);
  state.jobs.End(job, outcome);
  state.recorder.Ended(state.now(), job, outcome);
  state.outbox.Add(state.input_time(), JobEnded{job, outcome, std::move(nodes)}, late);
  state.arrivals.NoteEnd(spec.request.id, state.input_time());
  for (const JobIndex released : state.dependencies.Release(spec, state.jobs)) {
    state.recorder.LeftDependencies(state.now(), released);
    AnnounceQueued(state, {released});
  }
}

void HandleEndTimer(BatchState& state, JobIndex job) {
  Attempt& attempt = state.jobs.AttemptOf(job);
  attempt.end_timer = kNever;
  if (attempt.suspension) return GoOn(state, attempt);
  const bool done =
      attempt.execution->FinishInTime(state.Context(), AllowedSeconds(state, attempt));
  EndJob(state, job, done ? JobOutcome::kCompleted : JobOutcome::kWalltimeReached);
}

void EvictFromDownNodes(BatchState& state) {
  const NodeSet& down = state.resources.machine_state().outages().down();
  if (down.empty()) return;
  for (const JobIndex job : state.jobs.Active()) {
    const Attempt& attempt = state.jobs.AttemptOf(job);
    if (!down.Overlaps(NodeSet(attempt.held.nodes)) &&
        !down.Overlaps(NodeSet(attempt.promised().nodes)))
      continue;
    if (attempt.execution && !ComesBefore(state.now(), attempt.end_timer)) {
      // Only rounding has put its end after the outage's start.
      state.runtime.timers.erase({attempt.end_timer, job});
      HandleEndTimer(state, job);
    } else if (attempt.is_launched() &&
               state.jobs[job].outages_suffered >= state.scenario->options.failures.max_requeues) {
      EndJob(state, job, JobOutcome::kFailed);
    } else {
      ++state.jobs[job].outages_suffered;
      RequeueAttempt(state, job);
      AnnounceQueued(state, {job, true, state.ProgressOf(job)});
    }
  }
}

}  // namespace batchloop
