#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "simcore/batch/decision_check.h"

namespace batchloop {

// The decisions of a step in which the scheduler takes time. They come due in groups, with a
// TakeTime between one group and the next.
class DelayedDecisions {
 public:
  DelayedDecisions() = default;
  // They have passed CheckDecisions.
  DelayedDecisions(std::span<const Decision> decisions, double now)
      : decisions_(decisions.begin(), decisions.end()), due_(now) {}

  // When the next group takes effect, or kNever if none is left.
  double due() const { return due_; }

  // Leaves out the decisions that events have overtaken. The verdict on the rest is good.
  std::vector<Decision> TakeGroup(const BatchState& state, const JobMaker& make_job,
                                  Verdict& verdict);

  // The places of those left out, in rising order.
  std::vector<uint32_t> Lapsed() const;

 private:
  std::vector<Decision> decisions_;
  uint32_t next_ = 0;
  double due_ = kNever;
  std::vector<uint32_t> lapsed_;
};

}  // namespace batchloop
