#pragma once

#include <absl/status/status.h>

#include <span>
#include <vector>

#include "simcore/formats/scenario_reader.h"
#include "simcore/local/loaded_scenario.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// Checks the options for failures, and reads the outages into `inputs.scenario`. The workload must
// be whole still, since its first job may be all that tells its calendar.
absl::Status AddFailures(const Machine& machine, Inputs& inputs);

// An outage that no job can meet is most likely on the wrong clock.
void WarnOfIdleOutages(Inputs& inputs);

// Adds an outage without an end for the nodes that the platform has out of service.
void AddNodeStates(const MachineSpec& spec, const Machine& machine, Scenario& scenario);

// The maintenance windows of a run with these jobs, in the order of their starts. Those of an
// endless series go on until long after the jobs can be expected to be done. It fails if any series
// has too many outages in that time.
absl::StatusOr<std::vector<Outage>> ListMaintenance(const Settings& settings,
                                                    std::span<const Job> jobs, double origin,
                                                    uint32_t num_nodes);

}  // namespace batchloop
