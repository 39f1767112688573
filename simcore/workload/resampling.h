#pragma once

#include <absl/status/status.h>

#include <cstdint>

#include "simcore/model/workload.h"

namespace batchloop {

// Moves all jobs of each user by one random number of whole weeks. What passes the end of the
// workload comes in again at its beginning. So the jobs, the load and the rhythm of days and weeks
// stay, and only who submits at the same time changes. It is a simple form of the resampling of
// users by Zakay and Feitelson (ICPE 2013). `load` is the factor that has compressed the clock.
absl::Status ResampleWeeks(double load, uint64_t seed, Workload& workload);

}  // namespace batchloop
