#pragma once

#include <algorithm>

#include "simcore/model/ids.h"

namespace batchloop {

// From `start` up to `end`. By default it is all time.
struct TimeSpan {
  double start = -kNever;
  double end = kNever;

  bool empty() const { return !(start < end); }
  double seconds() const { return empty() ? 0 : end - start; }
  bool Contains(double time) const { return start <= time && time < end; }
  TimeSpan Within(const TimeSpan& other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  bool operator==(const TimeSpan&) const = default;
};

}  // namespace batchloop
