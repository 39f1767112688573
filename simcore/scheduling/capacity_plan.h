#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "simcore/model/ids.h"

namespace batchloop {

// The number of free nodes over time.
class CapacityPlan {
 public:
  CapacityPlan(double now, int64_t free) : steps_{{now, free}} {}

  // From `start` up to, but without, `end`. A negative count gives nodes back.
  void Take(double start, double end, int64_t nodes);
  // kNever if there is no such time.
  double FirstFit(int64_t nodes, double seconds) const;

  // Even a job of no length needs its nodes for a moment.
  static double EndOf(double start, double seconds);

 private:
  struct Step {
    double time = 0;
    int64_t free = 0;  // until the next
  };

  size_t SplitAt(double time);

  std::vector<Step> steps_;
};

}  // namespace batchloop
