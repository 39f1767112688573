#include "simcore/execution/fixed_time_run.h"

#include <algorithm>
#include <cmath>

namespace batchloop {

Checkpoint FixedTimeRun::SaveCheckpoint(double now) const {
  if (checkpoint_every_ == 0 || now <= began_) return from_;
  const double saved = std::floor((now - began_) / checkpoint_every_) * checkpoint_every_;
  const double seconds = from_.seconds + std::min(PlannedSeconds(), saved);
  return {.seconds = seconds, .progress = seconds / job_->run_time};
}

}  // namespace batchloop
