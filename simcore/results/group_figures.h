#pragma once

#include <nlohmann/json_fwd.hpp>

#include "simcore/results/run_figures.h"

namespace batchloop {

// Writes groups.csv: the figures of each partition, account, QOS, size, kind of job and user.
// Sets `in_summary` to what summary.json has of them, or leaves it if each has only one group.
absl::Status WriteGroups(const RunRecord& run, const RunFigures& figures, ResultSink& sink,
                         nlohmann::ordered_json& in_summary);

}  // namespace batchloop
