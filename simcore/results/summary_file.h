#pragma once

#include "simcore/results/file_list.h"
#include "simcore/results/run_record.h"

namespace batchloop {

Summary Summarize(const RunRecord& run);

absl::Status WriteSummary(const RunRecord& run, const Summary& summary, FileList& sink);

// The text of a summary.json, with the mark of a run that has not come to its end. It may lack that
// if no job was left when the run failed, or if it comes from a server of release 0.1.0.
std::string MarkedAsPartial(const std::string& summary);

}  // namespace batchloop
