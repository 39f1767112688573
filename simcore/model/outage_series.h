#pragma once

#include <algorithm>
#include <cmath>
#include <span>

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

// When a run with endless series counts as stalled.
struct Repetition {
  double from = 0;           // By then, all but the endless series are over.
  double patience = kNever;  // It takes so long without a running job.
};

inline Repetition RepetitionOf(std::span<const Outage> outages,
                               std::span<const OutageSeries> all_series, double origin) {
  constexpr double kRounds = 50;  // Series with different periods meet in many ways.
  double longest_period = 0;
  double last_change = origin;
  for (const OutageSeries& series : all_series) {
    const bool endless = series.until == kNever;
    if (endless) longest_period = std::max(longest_period, series.every);
    last_change = std::max(last_change, endless ? series.first.start : series.until + series.every);
  }
  if (longest_period == 0) return {origin};
  for (const Outage& outage : outages)
    last_change = std::max(last_change, outage.end == kNever ? outage.start : outage.end);
  return {last_change, kRounds * longest_period};
}

}  // namespace batchloop
