#pragma once

#include <string_view>

#include "simcore/model/time_span.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// The time that the figures named window_* cover. Spans are on the history's clock.
struct MeasurementWindow {
  TimeSpan run;  // from the first submission to the last end
  TimeSpan span;
  std::string_view source;  // "given", "log" or "run"

  // Whether the utilization of the whole run would mislead, for its warm-up or its drain.
  bool leads() const;
};

MeasurementWindow WindowOf(const RunRecord& run);

}  // namespace batchloop
