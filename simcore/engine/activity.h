#pragma once

#include <cstdint>

#include "simcore/model/ids.h"

namespace batchloop {

// Ends that differ by no more than this factor, through rounding, are one event.
inline constexpr double kSameTime = 1 + 1e-15;

// Who waits for an activity: a cohort of a job, and the set of its work that the activity is in.
struct Waiter {
  JobIndex job{};
  uint32_t cohort = 0;
  uint32_t scope = 0;
};

struct Completion {
  Waiter waiter;
  bool failed = false;  // a host or link went off
};

}  // namespace batchloop
