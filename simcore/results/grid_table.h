#pragma once

#include "absl/status/status.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// The carbon intensity, the price and the power cap during the run, if it has any of them.
absl::Status WriteGridSeries(const RunRecord& run, ResultSink& sink);

}  // namespace batchloop
