// How an ApplicationRun skips over the iterations of a steady loop, and accounts for them.

#include <algorithm>
#include <utility>

#include "simcore/execution/application_run.h"
#include "simcore/execution/steady_loops.h"

namespace batchloop {

bool ApplicationRun::NeedsNoStop(const RunContext& context, const Loop& loop,
                                 uint64_t iteration) const {
  if (loop.gate == Gate::kNone) return true;
  if (loop.gate == Gate::kSchedulingPoint) {
    return !context.runtime.points_watched && !stop_wanted_;
  }
  // A request that ignores the iteration, and has just been found to ask for nothing, stays so.
  const auto variables = job_->application->phases[loop.phase].evolving_request.value().variables();
  return (loop.lockstep || cursors_.size() == 1) && !stop_wanted_ &&
         last_evaluated_ == Position{loop.phase, iteration} && last_evaluated_ != position_ &&
         std::find(variables.begin(), variables.end(), "phase_iteration") == variables.end();
}

bool ApplicationRun::EnterBody(const RunContext& context, Cursor& cursor, const Loop& loop) {
  Cursor::Frame& frame = cursor.frames.back();
  uint64_t last = loop.count;
  if (loop.is_phase && pause_at_) {
    const Position here{loop.phase, frame.iteration};
    if (here >= *pause_at_) return Halt(context, cursor, here, State::kPaused);
    if (loop.phase == pause_at_->phase) last = pause_at_->iteration;
  }
  if (loop.is_phase) cursor.may_pass_gate = false;
  if (!loop.steady || (loop.starts_skewed && frame.iteration == loop.first)) return true;
  if (loop.Boundary(cursor.cohort, frame.anchor, frame.iteration - frame.anchor_iteration) !=
      context.now()) {
    frame.anchor = context.now();
    frame.anchor_iteration = frame.iteration;
  }
  cursor.skips_to = NeedsNoStop(context, loop, frame.iteration) ? last : frame.iteration + 1;
  if (!SleepUntil(context, cursor, cursor.SkipEnd(*program_))) return false;
  EndSkip(context, cursor);
  --cursor.at;  // the caller moves on by one
  return true;
}

void ApplicationRun::RetimeSkip(const RunContext& context, Cursor& cursor) {
  if (suspension_) return;  // Unsuspend() sets its timer.
  const double wake = std::max(context.now(), cursor.SkipEnd(*program_));
  if (wake == cursor.wake) return;
  ClearTimer(context, cursor);
  cursor.wake = wake;
  context.runtime.timers.insert({cursor.wake, index_, cursor.cohort});
}

void ApplicationRun::StopAtNextPoint(const RunContext& context) {
  stop_wanted_ = true;
  for (Cursor& cursor : cursors_) {
    if (cursor.skips_to == 0 || cursor.SkippedLoop(*program_).gate == Gate::kNone) continue;
    cursor.ShortenSkip(*program_, OwnTime(context.now()),
                       context.runtime.instant_is_fresh && !suspension_);
    RetimeSkip(context, cursor);
  }
}

void ApplicationRun::EndSkip(const RunContext& context, Cursor& cursor) {
  AccountForSkip(context, cursor, cursor.skips_to, kNever);
  cursor.skipped_tasks_recorded = 0;
  cursor.frames.back().iteration = std::exchange(cursor.skips_to, 0) - 1;
  cursor.at = cursor.SkippedLoop(*program_).end;
}

void ApplicationRun::AccountForSkip(const RunContext& context, Cursor& cursor, uint64_t iteration,
                                    double until) {
  const Loop& loop = cursor.SkippedLoop(*program_);
  const Cursor::Frame& frame = cursor.frames.back();
  traffic_.Count(*program_, cursor.cohort, loop.team, loop.use, iteration - frame.iteration);
  if (context.recorder.recording().task_times) RecordSkippedTasks(context, cursor, until);
}

void ApplicationRun::RecordSkippedTasks(const RunContext& context, Cursor& cursor,
                                        double until) const {
  const Loop& loop = cursor.SkippedLoop(*program_);
  const Cursor::Frame& frame = cursor.frames.back();
  uint64_t visited = 0;
  ForEachTaskEnd(*program_, loop, cursor.cohort, frame.anchor,
                 frame.iteration - frame.anchor_iteration, cursor.skips_to - frame.anchor_iteration,
                 [&](const Task& task, double end, double seconds) {
                   if (++visited <= cursor.skipped_tasks_recorded) return true;
                   if (end > until) return false;
                   ++cursor.skipped_tasks_recorded;
                   return RecordTask(context, cursor.cohort, task, end, seconds);
                 });
}

}  // namespace batchloop
