#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

// machine.csv, shares.csv and suspensions.csv, as far as the run has them. docs/results.md
// describes these files.
absl::Status WriteResourceTables(const RunRecord& run, ResultSink& sink);

}  // namespace batchloop
