#pragma once

#include <nlohmann/json.hpp>

#include "simcore/results/run_record.h"

namespace batchloop {

// `wait_error` of summary.json: the simulated waits against the recorded ones. It is null unless a
// job that has run has a recorded wait.
nlohmann::ordered_json WaitErrorOf(const RunRecord& run);

}  // namespace batchloop
