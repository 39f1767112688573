#include "simcore/batch/job_lifecycle.h"

#include <algorithm>
#include <utility>

#include "simcore/execution/storage_labels.h"
#include "simcore/model/instants.h"

namespace batchloop {

namespace {

double AllowedSeconds(const BatchState& state, const Attempt& attempt) {
  return attempt.spec->request.walltime + state.scenario->kill_grace_seconds;
}

void AnnounceQueued(BatchState& state, JobQueued event) {
  state.jobs[event.job].announced_at = state.now();
  state.Announce(event);
}

bool IsClear(const BatchState& state, const Attempt& attempt) {
  return state.resources.IsClear(attempt.job, attempt.held, attempt.promised());
}

NodeMoves TakePromised(BatchState& state, Attempt& attempt) {
  NodeMoves moves = state.resources.Take(attempt.job, attempt.held, attempt.pending.value());
  attempt.held = *std::move(attempt.pending);
  attempt.pending.reset();
  return moves;
}

bool ResizeIfClear(BatchState& state, Attempt& attempt) {
  if (!attempt.pending || !IsClear(state, attempt)) return false;
  NodeMoves moves = TakePromised(state, attempt);
  state.recorder.Resized(state.now(), attempt.log, attempt.held, std::move(moves));
  attempt.changed_at = state.now();
  state.Announce(JobResized{attempt.job, attempt.held.nodes, attempt.held.gpus_per_node});
  return true;
}

void Launch(BatchState& state, Attempt& attempt) {
  const JobIndex job = attempt.job;
  const double now = state.now();
  NodeMoves moves = TakePromised(state, attempt);
  state.recorder.Started(now, attempt.log, attempt.held, std::move(moves));
  if (attempt.start_has_waited) {
    attempt.changed_at = now;
    state.Announce(JobStarted{job});
  }
  const BatchJob& record = state.jobs[job];
  attempt.execution = ClonePtr(MakeExecution({.index = job,
                                              .job = *attempt.spec,
                                              .arguments = record.arguments(),
                                              .checkpoint = record.checkpoint,
                                              .throttle = state.ThrottleOf(job),
                                              .seed = state.seed},
                                             *state.scenario));
  Execution& execution = *attempt.execution;
  attempt.end_timer = now + std::min(AllowedSeconds(state, attempt), execution.PlannedSeconds());
  if (attempt.end_timer != kNever) state.runtime.timers.insert({attempt.end_timer, job});
  execution.Begin(state.Context(), attempt.held);
  if (execution.state() != Execution::State::kRunning) state.to_follow.push_back(job);
}

// Stops the job's work and gives back all that it holds. The table must drop the attempt next.
void Vacate(BatchState& state, Attempt& attempt) {
  if (attempt.execution) {
    if (attempt.end_timer != kNever) state.runtime.timers.erase({attempt.end_timer, attempt.job});
    state.recorder.StoppedRunning(state.now(), attempt.log,
                                  attempt.execution->Abandon(state.Context()));
  }
  const NodeSet held(attempt.held.nodes);
  state.promise_may_be_clear |=
      attempt.pending ? state.resources.Release(attempt.job, held, NodeSet(attempt.pending->nodes))
                      : state.resources.Release(attempt.job, held, held);
  state.recorder.Released(state.now(), attempt.log, held);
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
  state.Announce(JobSubmitted{job, {spec, &spec->request}, state.jobs[job].unmet_dependencies > 0});
}

void PromiseStart(BatchState& state, const StartJob& start) {
  Attempt& attempt = state.jobs.Start(start.job);
  const Job& spec = *attempt.spec;
  attempt.pending = {.nodes = start.nodes,
                     .gpus_per_node = start.gpus_per_node.value_or(spec.request.gpus_per_node.min),
                     .links = start.links};
  state.resources.Promise(start.job, attempt.held, attempt.held, *attempt.pending);
  if (!start.storage.empty() && spec.application)
    attempt.spec = &state.arrivals.Keep(WithStorage(spec, start.storage));
}

void PromiseResize(BatchState& state, JobIndex job, Allocation next) {
  Attempt& attempt = state.jobs.AttemptOf(job);
  state.resources.Promise(job, attempt.held, attempt.promised(), next);
  if (next == attempt.held) {
    attempt.pending.reset();
    return;
  }
  attempt.pending = std::move(next);
  if (attempt.execution) attempt.execution->StopAtNextPoint(state.Context());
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

void RequeueAttempt(BatchState& state, JobIndex job) {
  Attempt& attempt = state.jobs.AttemptOf(job);
  if (attempt.execution) {
    const Checkpoint saved = attempt.execution->SaveCheckpoint(state.now());
    if (saved.progress > 0) state.jobs[job].checkpoint = saved;
  }
  Vacate(state, attempt);
  state.jobs.Requeue(job);
  state.recorder.Requeued(job);
}

void EndJob(BatchState& state, JobIndex job, JobOutcome outcome) {
  if (state.jobs.StateOf(job) == JobState::kEnded) return;
  const BatchJob& record = state.jobs[job];
  const Job& spec = *record.spec;
  if (outcome == JobOutcome::kCompleted) outcome = OutcomeOf(spec.ending);
  // Ends come first in a reply, but not before an event of the same job at the same instant.
  bool late = record.announced_at == state.now();
  NodeList nodes;
  if (state.jobs.HasAttempt(job)) {
    Attempt& attempt = state.jobs.AttemptOf(job);
    late |= attempt.changed_at == state.now();
    Vacate(state, attempt);
    nodes = std::move(attempt.held.nodes);
  }
  state.jobs.End(job, outcome);
  state.recorder.Ended(state.now(), job, outcome);
  state.outbox.Add({state.input_time(), JobEnded{job, outcome, std::move(nodes)}}, late);
  state.arrivals.NoteEnd(spec.request.id, state.input_time());
  for (const JobIndex released : state.dependencies.Release(spec, state.jobs))
    AnnounceQueued(state, {released});
}

void EndJobByTimer(BatchState& state, JobIndex job) {
  Attempt& attempt = state.jobs.AttemptOf(job);
  attempt.end_timer = kNever;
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
    if (!ComesBefore(state.now(), attempt.end_timer)) {
      // Only rounding has put its end after the outage's start.
      state.runtime.timers.erase({attempt.end_timer, job});
      EndJobByTimer(state, job);
    } else if (attempt.execution &&
               state.jobs[job].requeues >= state.scenario->options.failures.max_requeues) {
      EndJob(state, job, JobOutcome::kFailed);
    } else {
      RequeueAttempt(state, job);
      AnnounceQueued(state, {job, true, state.ProgressOf(job)});
    }
  }
}

}  // namespace batchloop
