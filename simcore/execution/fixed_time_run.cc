#include "simcore/execution/fixed_time_run.h"

#include <algorithm>
#include <cmath>

namespace batchloop {

Checkpoint FixedTimeRun::SaveCheckpoint(double now) const {
  const double worked = std::min(now, suspended_at_) - began_;
  if (checkpoint_every_ == 0) return {};
  if (worked <= 0) return from_;
  const double saved = std::floor(worked / checkpoint_every_) * checkpoint_every_;
  const double seconds = from_.seconds + std::min(PlannedSeconds(), saved);
  // As a part of the run time, it would tell a scheduler that time.
  const double expected = job_->request.ExpectedSeconds();
  return {.seconds = seconds, .progress = seconds > 0 ? std::min(1.0, seconds / expected) : 0};
}

double FixedTimeRun::UnsavedSeconds(double now) const {
  if (checkpoint_every_ == 0) return kNever;
  return std::min(now, suspended_at_) - began_ - (SaveCheckpoint(now).seconds - from_.seconds);
}

}  // namespace batchloop
