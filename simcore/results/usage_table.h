#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

// usage.csv, if the scenario asks for samples.
absl::Status WriteUsage(const RunRecord& run, ResultSink& sink);

}  // namespace batchloop
