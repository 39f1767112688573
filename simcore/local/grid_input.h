#pragma once

#include <optional>

#include "absl/status/status.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// Where a workload's clock stands among dates. Take it before the workload is cut, so that every
// part of a log meets the same hours of a time series.
struct WorkloadDates {
  double first_submission = 0;
  std::optional<Calendar> calendar;
  bool states_calendar = false;  // If not, its dates may be local times that were read as UTC.
};

WorkloadDates DatesOf(const Inputs& inputs);

// Reads the time series among the inputs, and puts them on the workload's clock. It fails if one
// does not cover the submissions of `window`.
absl::Status AddGrid(const Machine& machine, const WorkloadDates& dates, const Window& window,
                     Inputs& inputs);

}  // namespace batchloop
