#include "simcore/scheduling/capacity_plan.h"

#include <algorithm>
#include <cmath>

#include "simcore/model/instants.h"

namespace batchloop {

double CapacityPlan::EndOf(double start, double seconds) {
  constexpr double kMomentSeconds = 4 * kInstantSeconds;
  return std::max(start + std::max(seconds, kMomentSeconds), std::nextafter(start, kNever));
}

size_t CapacityPlan::SplitAt(double time) {
  if (time == kNever) return steps_.size();
  auto step = std::partition_point(steps_.begin(), steps_.end(), [time](const Step& other) {
    return ComesBefore(other.time, time);
  });
  if (step != steps_.begin() && (step == steps_.end() || ComesBefore(time, step->time)))
    step = steps_.insert(step, {time, std::prev(step)->free});
  return step - steps_.begin();
}

void CapacityPlan::Take(double start, double end, int64_t nodes) {
  const size_t first = SplitAt(start);
  const size_t last = SplitAt(end);
  if (first >= last) return;
  for (size_t step = first; step < last; ++step) steps_[step].free -= nodes;
  for (const size_t step : {last, first}) {
    if (step > 0 && step < steps_.size() && steps_[step].free == steps_[step - 1].free)
      steps_.erase(steps_.begin() + static_cast<ptrdiff_t>(step));
  }
}

double CapacityPlan::FirstFit(int64_t nodes, double seconds) const {
  double start = kNever;
  double end = kNever;
  for (const Step& step : steps_) {
    if (!ComesBefore(step.time, end)) break;
    if (step.free < nodes) {
      start = end = kNever;
    } else if (start == kNever) {
      start = step.time;
      end = EndOf(start, seconds);
    }
  }
  return start;
}

}  // namespace batchloop
