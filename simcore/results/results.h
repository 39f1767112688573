#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

// Writes every result file that the scenario asks for.
absl::StatusOr<Summary> WriteAllResults(const RunRecord& run, ResultSink& sink);

}  // namespace batchloop
