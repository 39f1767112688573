#include "simcore/execution/fixed_time_run.h"

#include <algorithm>
#include <cmath>

namespace batchloop {

Checkpoint FixedTimeRun::SaveCheckpoint(double now) const {
  const double worked = std::min(now, suspended_at_) - began_;
  if (checkpoint_every_ == 0 || worked <= 0) return from_;
  const double saved = std::floor(worked / checkpoint_every_) * checkpoint_every_;
  const double seconds = from_.seconds + std::min(PlannedSeconds(), saved);
  return {.seconds = seconds, .progress = seconds / job_->run_time};
}

}  // namespace batchloop
