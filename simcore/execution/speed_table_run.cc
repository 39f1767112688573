#include "simcore/execution/speed_table_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simcore/model/measured_job.h"
#include "simcore/model/status.h"

namespace batchloop {

double SpeedTableRun::LastCheckpointBy(double worked, double now) const {
  if (checkpoint_every_ == 0) return 0;
  return std::floor((worked + RoundingOfEndAt(now)) / checkpoint_every_) * checkpoint_every_;
}

SpeedTableRun::Advance SpeedTableRun::At(double now) const {
  if (is_suspended_ || now <= since_.time) return since_;
  const auto done_after = [this](double seconds) {
    return std::min(1.0, since_.done + seconds / seconds_);
  };
  const double seconds = now - since_.time;
  Advance advance{now, since_.worked + seconds, done_after(seconds), since_.saved};
  const double last = LastCheckpointBy(advance.worked, now);
  if (last > since_.worked) advance.saved = done_after(last - since_.worked);
  return advance;
}

double SpeedTableRun::ProgressToTell(double done) const {
  const double expected = job_->request.ExpectedSeconds();
  return expected > 0 ? std::min(1.0, done * slowest_seconds_ / expected) : 0;
}

Checkpoint SpeedTableRun::SaveCheckpoint(double now) const {
  const double saved = At(now).saved;
  return {.seconds = saved * slowest_seconds_, .progress = ProgressToTell(saved)};
}

double SpeedTableRun::UnsavedSeconds(double now) const {
  const double worked = At(now).worked;
  return worked - LastCheckpointBy(worked, now);
}

// So many points for each job would tell its length. They come each second at first, so that a
// short job has some, and each minute in the end, so that a long one has few.
double SpeedTableRun::PointAfter(double worked) const {
  constexpr double kLongestGap = 60;
  double gap = job_->application->speed_table->point_every;
  if (gap == 0)
    gap = std::clamp(std::ldexp(1, std::ilogb(std::max(1.0, worked)) - 3), 1.0, kLongestGap);
  return (std::floor(worked / gap) + 1) * gap;
}

void SpeedTableRun::TakeSpeedOf(const RunContext& context, const Allocation& held) {
  held_ = held;
  const absl::StatusOr<double> seconds = MeasuredJob(*job_, context.machine.info()).SecondsOn(held);
  if (!seconds.ok())
    context.runtime.fault.Update(WithContext("job " + job_->request.id, seconds.status()));
  seconds_ = seconds.value_or(slowest_seconds_);
}

void SpeedTableRun::Begin(const RunContext& context, const Allocation& held) {
  slowest_seconds_ = MeasuredJob(*job_, context.machine.info()).SlowestSeconds();
  const double done = std::min(1.0, from_.seconds / slowest_seconds_);
  const double restart = done > 0 ? job_->application->speed_table->restart_seconds : 0;
  since_ = {.time = context.now() + restart, .done = done, .saved = done};
  TakeSpeedOf(context, held);
  SetTimer(context, false);
}

void SpeedTableRun::Resume(const RunContext& context, const Allocation& held, bool resize_pending) {
  state_ = State::kRunning;
  stop_wanted_ = resize_pending;
  if (held != held_) {
    since_ = At(context.now());
    TakeSpeedOf(context, held);
  }
  SetTimer(context, false);
}

void SpeedTableRun::SetTimer(const RunContext& context, bool may_stop_now) {
  ClearTimer(context);
  const double now = context.now();
  double time = End();
  next_point_ = kNever;
  if (HasSchedulingPoints(job_->request.type) && (stop_wanted_ || context.runtime.points_watched)) {
    const double slack = RoundingOfEndAt(now);
    const double point =
        PointAfter(std::max(last_point_ + slack, At(now).worked + (may_stop_now ? -slack : slack)));
    if (const double reached = since_.time + (point - since_.worked);
        reached < time - RoundingOfEndAt(time)) {
      next_point_ = point;
      time = reached;
    }
  }
  timer_ = std::max(now, time);
  context.runtime.timers.insert({timer_, index_, 0});
}

void SpeedTableRun::ClearTimer(const RunContext& context) {
  context.runtime.timers.erase({std::exchange(timer_, kNever), index_, 0});
}

void SpeedTableRun::OnTimer(const RunContext& /*context*/, uint32_t /*cohort*/) {
  timer_ = kNever;
  state_ = next_point_ == kNever ? State::kDone : State::kAtPoint;
  last_point_ = next_point_;
}

void SpeedTableRun::StopAtNextPoint(const RunContext& context) {
  stop_wanted_ = true;
  if (state_ == State::kRunning && !is_suspended_ && next_point_ == kNever)
    SetTimer(context, context.runtime.instant_is_fresh);
}

void SpeedTableRun::Suspend(const RunContext& context) {
  since_ = At(context.now());
  is_suspended_ = true;
  ClearTimer(context);
}

void SpeedTableRun::Unsuspend(const RunContext& context, const Allocation& held) {
  is_suspended_ = false;
  since_.time = context.now();
  if (held != held_) TakeSpeedOf(context, held);
  if (state_ == State::kRunning) SetTimer(context, false);
}

bool SpeedTableRun::FinishInTime(const RunContext& context, double /*allowed_seconds*/) {
  return End() <= context.now() + RoundingOfEndAt(context.now());
}

NetworkUse SpeedTableRun::Abandon(const RunContext& context) {
  ClearTimer(context);
  return {};
}

}  // namespace batchloop
