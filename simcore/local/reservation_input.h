#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "simcore/local/snapshot_machine.h"

namespace batchloop {

// Gives the scenario the snapshot's reservations, with each occurrence as one of its own. A job
// that names one is not submitted before it begins. The scenario must have all its jobs.
absl::Status AddReservations(const Snapshot& snapshot, const SnapshotHosts& names,
                             const Machine& machine, Scenario& scenario,
                             std::vector<std::string>& warnings);

// A job that names a reservation which the scenario lacks becomes an ordinary one, with a warning.
void DropUnknownReservations(Scenario& scenario, std::vector<std::string>& warnings);

}  // namespace batchloop
