#pragma once

#include <absl/status/status.h>

#include "simcore/formats/scenario_reader.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// Checks the options for failures, and reads the outages into `inputs.scenario`. The workload must
// be whole still, since its first job may be all that tells its calendar.
absl::Status AddFailures(const Machine& machine, Inputs& inputs);

// An outage that no job can meet is most likely on the wrong clock.
void WarnOfIdleOutages(Inputs& inputs);

}  // namespace batchloop
