#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

// Writes those of ElastiSim's seven files that the scenario names.
absl::Status WriteElastiSimOutputs(const RunRecord& run, ResultSink& sink);

}  // namespace batchloop
