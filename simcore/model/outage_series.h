#pragma once

#include <algorithm>
#include <cmath>

#include "simcore/model/outage.h"

namespace batchloop {

// An outage that recurs. Its occurrences count from 0, and each ends before the next begins.
struct OutageSeries {
  Outage first;
  double every = 0;       // from one start to the next
  double until = kNever;  // No occurrence begins at this time or later.

  // kNever if the series is over by then.
  double StartOf(double occurrence) const {
    const double start = first.start + occurrence * every;
    return start < until ? start : kNever;
  }
  Outage At(double occurrence) const {
    return {first.kind, StartOf(occurrence), first.end + occurrence * every, first.nodes};
  }
  // The last occurrence that begins by `time`, or 0. Rounding can make it one too high or too low.
  double LastBy(double time) const {
    return std::max(0.0, std::floor((std::min(time, until) - first.start) / every));
  }

  bool operator==(const OutageSeries&) const = default;
};

}  // namespace batchloop
