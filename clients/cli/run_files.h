#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "clients/cli/run_command.h"
#include "simcore/model/topology.h"
#include "simcore/output/elastisim_files.h"
#include "simcore/results/result_directory.h"

namespace batchloop {

// The names of the result files of a run. `topology` is that of a generated machine.
std::vector<std::string> ResultNames(const Scenario& scenario, const ElastiSimFiles& outputs,
                                     const std::optional<Topology>& topology);

// Opens --out, once it is sure that neither the results nor the scheduler's log would replace an
// input or somebody else's file. `plan` has the scenario's inputs; those of other flags are added.
absl::StatusOr<std::unique_ptr<ResultDirectory>> OpenResults(const RunOptions& options,
                                                             ResultPlan plan);

}  // namespace batchloop
