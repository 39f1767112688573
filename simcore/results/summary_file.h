#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

Summary Summarize(const RunRecord& run);

absl::Status WriteSummary(const RunRecord& run, const Summary& summary, ResultSink& sink);

}  // namespace batchloop
