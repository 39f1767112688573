#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

// docs/results.md describes these files.

absl::Status WriteJobs(const RunRecord& run, ResultSink& sink);
absl::Status WriteAllocations(const RunRecord& run, ResultSink& sink);

}  // namespace batchloop
