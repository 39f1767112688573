#pragma once

#include <absl/status/statusor.h>

#include "simcore/formats/scenario_reader.h"
#include "simcore/local/loaded_scenario.h"

namespace batchloop {

// For --warm: gives the inputs' snapshot the jobs that their log has before --from. The log must
// not have been cut yet.
absl::Status TakeSnapshotOfLog(Inputs& inputs);

// Adds the jobs, outages, reservations and usage of the snapshot to `inputs.scenario`, whose own
// jobs have been fitted to the machine.
absl::Status BeginFrom(Snapshot snapshot, const LoadedScenario& loaded, Inputs& inputs);

}  // namespace batchloop
