#pragma once

#include <absl/status/status.h>

#include <optional>

#include "simcore/model/simulation.h"

namespace batchloop {

// What a policy does about carbon, prices and a power cap. docs/energy.md has the rules.
struct GridOptions {
  enum class Aim : uint8_t { kAny, kCarbon, kPrice };

  double defer_seconds = 0;   // the longest that a job is held back
  double shrink_seconds = 0;  // the most that a job loses by being kept small
  Aim aim = Aim::kAny;
  double least_saving = 0.05;  // as a part of what the job would emit or cost otherwise
  // A constant cap that is kept as the scenario's is, by the jobs' draw.
  std::optional<double> cap_watts;
  std::optional<double> watch_seconds;  // after which a job counts as drawing its peak so far
  std::optional<double> poll_seconds;   // between readings, while that could break the cap

  bool shifts_work() const { return defer_seconds > 0 || shrink_seconds > 0; }
  // The series that deferring and shrinking keep low.
  const TimeSeries& SignalOf(const Grid& grid) const;
  // The lower of the two caps. It is empty if there is none.
  TimeSeries CapOf(const Grid& grid) const;
  // Whether the scenario has what these options need.
  absl::Status Check(const SimulationInfo& info) const;
};

}  // namespace batchloop
