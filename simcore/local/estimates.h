#pragma once

#include <absl/status/status.h>

#include <memory>

#include "simcore/machine/machine.h"
#include "simcore/model/options.h"
#include "simcore/model/workload.h"

namespace batchloop {

// Gives each job that has no walltime and no estimate the time that it takes alone, at its least
// size, on the lowest nodes that are eligible. The jobs must have passed CheckWorkload.
absl::Status AddExactEstimates(const std::shared_ptr<const Machine>& machine,
                               const ScenarioSpec& options, Workload& workload);

}  // namespace batchloop
