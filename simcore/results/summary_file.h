#pragma once

#include <nlohmann/json_fwd.hpp>

#include "simcore/results/file_list.h"
#include "simcore/results/run_figures.h"

namespace batchloop {

// `groups` is null if the run has none.
absl::Status WriteSummary(const RunRecord& run, const RunFigures& figures,
                          const nlohmann::ordered_json& groups, FileList& sink);

// The text of a summary.json with one more key, and sealed again.
std::string WithKey(const std::string& summary, const char* key,
                    const nlohmann::ordered_json& value);

// The text of a summary.json, with the mark of a run that has not come to its end. It may lack that
// if no job was left when the run failed, or if it comes from a server of release 0.1.0.
std::string MarkedAsPartial(const std::string& summary);

}  // namespace batchloop
